// One frame as plotly's meshes: surfaces, solid limbs, marks, and a floor with shadows.
const ERROR_STOPS = [[188, 210, 232], [250, 222, 110], [245, 140, 50], [200, 30, 40]];
const TINTS = { truth: [140, 156, 178], prediction: [238, 160, 84], other: [110, 170, 120], object: [70, 150, 200] };
const MARKS = [null, { name: "contact", tint: [20, 190, 90], radius: 0.022 }, { name: "penetration", tint: [235, 20, 220], radius: 0.038 }];
const TILES = 9; // from the middle of the floor to its edge

const css = (tint) => `rgb(${tint.map(Math.round)})`;
const mixed = (a, b, share) => a.map((part, at) => part + share * (b[at] - part));
const tintOfHex = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const ERROR_COLOURS = range(64).map((step) => {
  const place = (step / 64) * (ERROR_STOPS.length - 1);
  return css(mixed(ERROR_STOPS[Math.floor(place)], ERROR_STOPS[Math.floor(place) + 1], place % 1));
});

// Triangles between rings of `sides` points.
const bands = (rings, sides) => range(rings - 1).flatMap((ring) => range(sides).flatMap((side) => {
  const [a, b] = [ring * sides + side, ring * sides + ((side + 1) % sides)];
  return [a, b, b + sides, a, b + sides, a + sides];
}));
const circle = (sides) => range(sides).map((side) => [Math.cos((2 * Math.PI * side) / sides), Math.sin((2 * Math.PI * side) / sides)]);
const ballOf = (rings, sides) => ({
  points: range(rings).flatMap((ring) => {
    const angle = Math.PI * (ring / (rings - 1) - 0.5);
    return circle(sides).map(([x, y]) => [x * Math.cos(angle), y * Math.cos(angle), Math.sin(angle)]);
  }),
  faces: bands(rings, sides),
});
const [BALL, DOT, RING, TUBE] = [ballOf(6, 8), ballOf(3, 4), circle(8), bands(2, 8)];
const cross = (a, b) => [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
const unit = (vector) => vector.map((part) => part / Math.hypot(...vector));

// It holds its points relative to the view, whose ball has a radius of 1.
class Solid {
  constructor(view) {
    Object.assign(this, { view, x: [], y: [], z: [], i: [], j: [], k: [], vertexcolor: [] });
  }

  point([x, y, z], colour) {
    const { centre, radius } = this.view;
    this.x.push((x - centre[0]) / radius);
    this.y.push((y - centre[1]) / radius);
    this.z.push((z - centre[2]) / radius);
    this.vertexcolor.push(colour);
  }

  // Among the last `count` points.
  triangles(faces, count, keeps = () => true) {
    const first = this.x.length - count;
    for (let at = 0; at < faces.length; at += 3) {
      if (!(keeps(faces[at]) && keeps(faces[at + 1]) && keeps(faces[at + 2]))) continue;
      this.i.push(first + faces[at]);
      this.j.push(first + faces[at + 1]);
      this.k.push(first + faces[at + 2]);
    }
  }

  surface(points, faces, colourOf) {
    const count = points.length / 3;
    for (let index = 0; index < count; index++) this.point(isDrawn(points, index) ? pointAt(points, index) : this.view.centre, colourOf(index));
    this.triangles(faces, count, (index) => isDrawn(points, index));
  }

  ball(centre, radius, colour, { points, faces } = BALL) {
    for (const point of points) this.point(point.map((part, axis) => centre[axis] + radius * part), colour);
    this.triangles(faces, points.length);
  }

  tube(ends, radius, colours) {
    const along = unit(ends[1].map((part, axis) => part - ends[0][axis]));
    const across = unit(cross(along, Math.abs(along[2]) < 0.9 ? [0, 0, 1] : [1, 0, 0]));
    const third = cross(along, across);
    if (!across.every(Number.isFinite)) return;
    ends.forEach((end, at) => {
      for (const [u, v] of RING) this.point(end.map((part, axis) => part + radius * (u * across[axis] + v * third[axis])), colours[at]);
    });
    this.triangles(TUBE, 2 * RING.length);
  }

  // A short bone, such as a finger's, is thinner than a limb.
  limbs(points, edges, thickest, colourOf) {
    const joints = new Map();
    for (const edge of edges.filter((own) => own.every((end) => isDrawn(points, end)))) {
      const ends = edge.map((end) => pointAt(points, end));
      const radius = Math.min(thickest, 0.3 * apart(...ends));
      this.tube(ends, radius, edge.map(colourOf));
      for (const end of edge) joints.set(end, Math.max(joints.get(end) ?? 0, radius));
    }
    for (const [joint, radius] of joints) this.ball(pointAt(points, joint), 1.15 * radius, colourOf(joint));
  }

  shadowOf(solid, height, colour) {
    const [first, z] = [this.x.length, (height - this.view.centre[2]) / this.view.radius + 0.003];
    for (const axis of "xy") this[axis] = this[axis].concat(solid[axis]);
    for (const corner of "ijk") this[corner] = this[corner].concat(solid[corner].map((index) => first + index));
    this.z = this.z.concat(solid.z.map(() => z));
    this.vertexcolor = this.vertexcolor.concat(solid.z.map(() => colour));
  }

  trace(more) {
    const { view, ...arrays } = this;
    const lighting = { ambient: 0.55, diffuse: 0.6, specular: 0.12, roughness: 0.6, fresnel: 0.1, facenormalsepsilon: 0, vertexnormalsepsilon: 0 };
    return { type: "mesh3d", ...arrays, visible: this.i.length > 0, hoverinfo: "skip", lighting, lightposition: { x: 3e4, y: 1e5, z: -1e5 }, ...more };
  }
}

// Its tiles are fixed in the world, so they pass by as the view follows someone.
function floorOf(view, { floor, tile, background, ink }) {
  const solid = new Solid(view);
  const [column, row] = view.centre.map((part) => Math.round(part / tile));
  for (const across of range(2 * TILES)) {
    for (const along of range(2 * TILES)) {
      const [u, v] = [column + across - TILES, row + along - TILES];
      for (const corner of [[u, v], [u + 1, v], [u + 1, v + 1], [u, v + 1]]) {
        const [x, y] = corner.map((part) => part * tile);
        const strength = Math.max(1 - (Math.hypot(x - view.centre[0], y - view.centre[1]) / (tile * (TILES - 1))) ** 2, 0);
        solid.point([x, y, floor], css(mixed(background, ink, strength * ((u + v) & 1 ? 0.1 : 0.045))));
      }
      solid.triangles([0, 1, 2, 0, 2, 3], 4);
    }
  }
  return solid;
}

function addPart(solid, { track, points, errors }, look) {
  const own = css(TINTS[track.is_object && track.role !== "truth" ? "object" : track.role]);
  const colourOf = (index) => {
    if (!(errors[index] >= 0 && look.largestError)) return own;
    return ERROR_COLOURS[Math.min(Math.floor((64 * errors[index]) / look.largestError), 63)];
  };
  if (track.faces.length) return solid.surface(points, track.faces, colourOf);
  // The truth's limbs are the thinner, so that a perfect prediction hides them and does not flicker with them.
  const thickest = look.size * (track.role === "truth" ? 0.024 : 0.032) * (track.edges.length === 12 ? 0.4 : 1);
  if (track.edges.length) return solid.limbs(points, track.edges, thickest, colourOf);
  for (const index of range(track.count)) if (isDrawn(points, index)) solid.ball(pointAt(points, index), 0.5 * thickest, colourOf(index), DOT);
}

// `tether` is two points to join: a prediction that has drifted away, and its truth.
function meshesOf(parts, view, look, tether) {
  const [body, object, glass, ghost, dots] = range(5).map(() => new Solid(view));
  const isAlone = parts.every(({ track }) => track.role === "truth");
  for (const part of parts) {
    const solid = part.track.is_object ? (look.hasPenetration ? glass : object) : body;
    if (!part.marks.length) addPart(part.track.role === "truth" && !isAlone ? ghost : solid, part, look);
    part.marks.forEach((mark, index) => {
      if (mark && isDrawn(part.points, index)) dots.ball(pointAt(part.points, index), MARKS[mark].radius * look.size, css(MARKS[mark].tint), DOT);
    });
  }
  if (tether) dots.tube(tether, 0.004 * view.radius, [css(TINTS.truth), ERROR_COLOURS[63]]);
  const floor = floorOf(view, look);
  for (const solid of [body, object, glass]) floor.shadowOf(solid, look.floor, css(mixed(look.background, [0, 0, 0], 0.22)));
  const unlit = { lighting: { ambient: 1, diffuse: 0, specular: 0, fresnel: 0 } };
  return [
    floor.trace(unlit), body.trace(), object.trace({ flatshading: true }), dots.trace(unlit),
    glass.trace({ opacity: 0.55, flatshading: true }), ghost.trace({ opacity: 0.24 }),
  ];
}
