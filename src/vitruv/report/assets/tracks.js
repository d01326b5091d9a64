// The tracks of harness/playback.py, unpacked. Points come out as flat arrays of x, y, z, with z up.
const NOT_DRAWN = -32768;
const UPRIGHT = {
  z: [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0], "-z": [1, 0, 0, 0, 0, -1, 0, 0, 0, 0, -1, 0],
  y: [1, 0, 0, 0, 0, 0, -1, 0, 0, 1, 0, 0], "-y": [1, 0, 0, 0, 0, 0, 1, 0, 0, -1, 0, 0],
  x: [0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0], "-x": [0, 1, 0, 0, 0, 0, -1, 0, -1, 0, 0, 0],
};

function decoded(Kind, text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return new Kind(bytes.buffer);
}

function fromHalf(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return NaN;
  return exponent ? (1 + fraction / 1024) * 2 ** (exponent - 15) : fraction * 2 ** -24;
}

function trackOf(track) {
  const isQuantised = Boolean(track.poses);
  const stored = decoded(isQuantised ? Int16Array : Float32Array, track.points);
  return {
    ...track,
    count: track.shape[1],
    points: stored,
    faces: decoded(Uint16Array, track.faces),
    poses: decoded(Float32Array, track.poses),
    errors: new Float32Array(decoded(Uint16Array, track.errors)).map(fromHalf),
    marks: decoded(Uint8Array, track.marks),
    fits: new Map(Object.entries(track.fits).map(([title, text]) => [title, decoded(Float32Array, text)])),
  };
}

const rowOf = (values, frame, width) => values.subarray(frame * width, (frame + 1) * width);

function transform(points, m) {
  for (let at = 0; at < points.length; at += 3) {
    const x = points[at], y = points[at + 1], z = points[at + 2];
    for (let axis = 0; axis < 3; axis++) points[at + axis] = m[4 * axis] * x + m[4 * axis + 1] * y + m[4 * axis + 2] * z + m[4 * axis + 3];
  }
}

function pointsOf(track, frame, alignment, up) {
  const isRigid = track.points.length === 3 * track.count;
  const points = new Float64Array(rowOf(track.points, isRigid ? 0 : frame, 3 * track.count));
  if (track.poses.length) for (let at = 0; at < points.length; at++) if (points[at] === NOT_DRAWN) points[at] = NaN;
  for (const poses of [track.poses, track.fits.get(alignment)]) if (poses?.length) transform(points, rowOf(poses, frame, 12));
  transform(points, UPRIGHT[up]);
  return points;
}

const pointAt = (points, index) => [points[3 * index], points[3 * index + 1], points[3 * index + 2]];
const isDrawn = (points, index) => Number.isFinite(points[3 * index] + points[3 * index + 1] + points[3 * index + 2]);
const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]);

function distances(points, others) {
  const found = new Float32Array(points.length / 3);
  for (let at = 0; at < points.length; at += 3) {
    found[at / 3] = Math.sqrt((points[at] - others[at]) ** 2 + (points[at + 1] - others[at + 1]) ** 2 + (points[at + 2] - others[at + 2]) ** 2);
  }
  return found;
}

// One frame of a playback: for each track {track, points, errors, marks}.
function posed(playback, frame, alignment) {
  const parts = playback.tracks.flatMap((track) => {
    const row = track.places.length ? track.places.indexOf(frame) : frame;
    if (row < 0 || row >= track.shape[0]) return [];
    const [errors, marks] = [track.errors, track.marks].map((values) => rowOf(values, row, track.count));
    return [{ track, points: pointsOf(track, row, alignment, playback.up), errors, marks }];
  });
  for (const part of parts.filter(({ track }) => track.against)) {
    const truth = parts.find(({ track }) => track.name === part.track.against);
    if (truth) part.errors = distances(part.points, truth.points);
  }
  return parts;
}

// The box around flat arrays of points, with its centre and the radius of the ball around it; null if none is drawn.
function boxAround(arrays) {
  const [low, high] = [[Infinity, Infinity, Infinity], [-Infinity, -Infinity, -Infinity]];
  for (const points of arrays) {
    for (let at = 0; at < points.length; at++) {
      if (!Number.isFinite(points[at])) continue;
      if (points[at] < low[at % 3]) low[at % 3] = points[at];
      if (points[at] > high[at % 3]) high[at % 3] = points[at];
    }
  }
  const radius = apart(low, high) / 2;
  return Number.isFinite(radius) ? { low, high, radius, centre: low.map((end, axis) => (end + high[axis]) / 2) } : null;
}

const boxOfBoxes = (boxes) => boxAround(boxes.filter(Boolean).flatMap((box) => [box.low, box.high]));

function quantile(values, share) {
  const sorted = Float64Array.from(values).filter(Number.isFinite).sort();
  return sorted[Math.floor(share * (sorted.length - 1))];
}
