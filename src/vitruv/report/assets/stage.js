// The 3D views of one case: one for each method, with one camera, one timeline and one scale of errors.
const MILLISECONDS_A_FRAME = 110;
const MOST_VIEWS = 12; // browsers allow 16 WebGL canvases
const FURTHEST_FRAMED = 20; // in sizes of the truth. To frame a prediction beyond that would shrink all to dots
const HALF_WORLD = 60; // in radii of the view: plotly draws nothing outside its axes
const PRINT_SIZE = { width: 1200, height: 900, scale: 2 };
const FIRST_CAMERA = { eye: { x: 0.55, y: -1.1, z: 0.38 }, center: { x: 0, y: 0, z: -0.03 }, up: { x: 0, y: 0, z: 1 } };
const FOLLOWED = [["both", "frames both"], ["truth", "follows the truth"], ["prediction", "follows each prediction"]];
const SIDES = [["both", "prediction and truth"], ["prediction", "prediction"], ["truth", "truth"]];

// These outlast a case: the reader's choices, and the canvases, which are slow to make.
const viewing = { camera: null, isTurned: false, follow: "both", sides: "both", handled: null, isDragging: false };
const canvases = [];
addEventListener("pointerup", () => (viewing.isDragging = false));
addEventListener("pointercancel", () => (viewing.isDragging = false));

function canvasAt(index) {
  if (!canvases[index]) {
    const area = (canvases[index] = element("div", { className: "scene" }));
    area.addEventListener("pointerdown", () => Object.assign(viewing, { handled: area, isDragging: true }), true);
    for (const kind of ["wheel", "touchstart"]) area.addEventListener(kind, () => (viewing.handled = area), { capture: true, passive: true });
  }
  return canvases[index];
}

function moveCamera(camera, except = null) {
  Object.assign(viewing, { camera: structuredClone(camera), isTurned: true });
  for (const area of canvases.filter((one) => one !== except && one.isConnected && one.layout)) {
    Plotly.relayout(area, { "scene.camera": structuredClone(camera) });
  }
}

function zoom(factor) {
  const { eye, center } = viewing.camera;
  viewing.handled = null;
  moveCamera({ ...viewing.camera, eye: Object.fromEntries([..."xyz"].map((axis) => [axis, center[axis] + factor * (eye[axis] - center[axis])])) });
}

function sceneLayout(background) {
  const axis = () => ({ visible: false, range: [-HALF_WORLD, HALF_WORLD], showspikes: false });
  const scene = {
    xaxis: axis(), yaxis: axis(), zaxis: axis(), aspectmode: "manual", aspectratio: { x: HALF_WORLD, y: HALF_WORLD, z: HALF_WORLD },
    camera: structuredClone(viewing.camera), dragmode: "turntable", hovermode: false, bgcolor: background,
  };
  return { scene, margin: { l: 0, r: 0, t: 0, b: 0 }, paper_bgcolor: background, showlegend: false };
}

// The next of 1, 2, 5, 10, 20 and so on.
function roundedUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((step) => step * power >= value);
}

const lengthText = (value, unit) => (unit === "m" && value < 1 ? `${shown(1000 * value)} mm` : `${shown(value)} ${unit}`);
const sampled = (values, most) => range(Math.min(values.length, most)).map((at, _, { length }) => values[Math.floor((at * values.length) / length)]);
const nearest = (frames, frame) => frames.reduce((best, own, at) => (Math.abs(own - frame) < Math.abs(frames[best] - frame) ? at : best), 0);

class Stage {
  // Each of `shown` is {run, playback, parent}. Its figure goes into `parent`, and the controls into `below`.
  constructor(shownViews, below) {
    this.views = shownViews.slice(0, MOST_VIEWS).map((view, index) => ({ ...view, area: canvasAt(index), gap: element("span", { className: "gap" }) }));
    this.first = this.views[0].playback;
    this.frames = distinct(this.views.flatMap(({ playback }) => playback.frames)).sort((a, b) => a - b);
    this.alignments = this.views.map(({ playback }) => playback.alignments).reduce((most, own) => (own.length > most.length ? own : most));
    this.alignment = (this.alignments.find((one) => explains(one)) ?? this.alignments[0])?.title;
    this.cursors = [];
    this.survey();
    if (!viewing.isTurned) viewing.camera = this.firstCamera();
    this.at = state.frame === "" ? this.worstFrame : nearest(this.frames, Number(state.frame));
    for (const view of this.views) {
      const tools = [tool("PNG", "Save this view at print size", () => this.save(view))];
      figure(view.parent, view.playback.title, element("div", { className: "frame" }, view.area, view.gap), tools);
    }
    this.addControls(below);
  }

  // What must be the same in all views and frames: the scale of errors, the floor, and the size of things.
  survey() {
    const errors = [];
    const badness = this.frames.map(() => 0);
    for (const view of this.views) {
      view.boxes = view.playback.frames.map((frame, at) => {
        const parts = posed(view.playback, at, this.alignment);
        const own = parts.flatMap((part) => sampled(part.errors, 60)).filter(Number.isFinite);
        errors.push(...own);
        const penetrating = parts.reduce((count, { marks }) => count + marks.filter((mark) => mark === 2).length, 0);
        if (view.run === chosenRun()) badness[nearest(this.frames, frame)] = penetrating + own.reduce((sum, error) => sum + error / own.length, 0);
        const boxOf = (isTruth) => boxAround(parts.filter(({ track }) => (track.role === "truth") === isTruth).map(({ points }) => points));
        return { truth: boxOf(true), prediction: boxOf(false) };
      });
    }
    const boxes = this.views.flatMap((view) => view.boxes);
    const leading = boxes.map((own) => own[boxes.some(({ truth }) => truth) ? "truth" : "prediction"]).filter(Boolean);
    const size = quantile(leading.map((box) => box.radius), 0.9) || 1;
    const whole = boxOfBoxes(leading);
    const largest = quantile(errors, 0.95);
    const stated = this.first.floor;
    this.still = whole?.radius < 1.4 * size ? whole : null; // a thing that stays in place needs no following
    this.worstFrame = badness.indexOf(Math.max(...badness));
    this.look = {
      size,
      floor: stated ?? (quantile(leading.map((box) => box.low[2]), 0.05) ?? 0) - 0.03 * size,
      largestError: errors.length ? roundedUp(Math.max(largest, 0.005 * size)) : 0,
      hasPenetration: this.views.some(({ playback }) => playback.tracks.some((track) => track.marks.includes(2))),
    };
  }

  // A person and an object are seen from their side, so that neither hides the other or the place where they touch.
  firstCamera() {
    const parts = posed(this.first, Math.floor(this.first.frames.length / 2), this.alignment).filter(({ track }) => track.role === "truth");
    const [person, object] = [false, true].map((kind) => boxAround(parts.filter(({ track }) => track.is_object === kind).map(({ points }) => points)));
    if (!person || !object) return FIRST_CAMERA;
    const { x, y, z } = FIRST_CAMERA.eye;
    const angle = Math.atan2(person.centre[1] - object.centre[1], person.centre[0] - object.centre[0]) - 1.25;
    return { ...FIRST_CAMERA, eye: { x: Math.hypot(x, y) * Math.cos(angle), y: Math.hypot(x, y) * Math.sin(angle), z } };
  }

  boxesOf(view) {
    return view.boxes[nearest(view.playback.frames, this.frames[this.at])];
  }

  // The ball that a view shows. Its radius is the same in all of them.
  ballOf(view) {
    const { size } = this.look;
    const now = this.views.map((one) => this.boxesOf(one));
    const truth = this.still ?? boxOfBoxes(now.map((boxes) => boxes.truth)) ?? boxOfBoxes(now.map((boxes) => boxes.prediction));
    let box = truth ?? { centre: [0, 0, 0], radius: size };
    if (viewing.follow === "prediction") return { centre: (this.boxesOf(view).prediction ?? box).centre, radius: size };
    if (viewing.follow === "both" && truth) {
      const near = now.map((boxes) => boxes.prediction).filter((own) => own && apart(own.centre, truth.centre) + own.radius < FURTHEST_FRAMED * size);
      const both = boxOfBoxes([truth, ...near]);
      if (both.radius > 1.15 * Math.max(size, truth.radius)) box = both;
    }
    return { centre: box.centre, radius: Math.max(box.radius, size) };
  }

  figureOf(view, background, ink) {
    const { playback } = view;
    const { truth, prediction } = this.boxesOf(view);
    const parts = posed(playback, nearest(playback.frames, this.frames[this.at]), this.alignment)
      .filter(({ track }) => viewing.sides === "both" || (track.role === "truth") === (viewing.sides === "truth"));
    const gap = truth && prediction ? apart(truth.centre, prediction.centre) : 0;
    const hasDrifted = gap > 1.5 * this.look.size;
    view.gap.textContent = hasDrifted ? `${lengthText(Number(gap.toPrecision(2)), playback.unit)} from the truth` : prediction ? "" : "no prediction in this frame";
    const ball = this.ballOf(view);
    const look = { ...this.look, tile: roundedUp(ball.radius / 4), background: tintOfHex(background), ink: tintOfHex(ink) };
    this.tile.textContent = `A floor tile is ${lengthText(look.tile, playback.unit)}.`;
    return { data: meshesOf(parts, ball, look, hasDrifted && [truth.centre, prediction.centre]), layout: sceneLayout(background) };
  }

  async draw() {
    const frame = this.frames[this.at];
    this.slider.value = this.at;
    this.counter.textContent = `frame ${frame}`;
    this.cursors.forEach((move) => move(frame));
    viewing.handled = null;
    for (const view of this.views) {
      if (this.isOver) return;
      const { area } = view;
      const { data: meshes, layout } = this.figureOf(view, themed("stage"), themed("ink"));
      const isNew = !area.layout;
      const size = { width: area.parentNode.clientWidth, height: area.parentNode.clientHeight };
      await Plotly.react(area, meshes, { ...layout, ...size }, { displayModeBar: false, plotGlPixelRatio: Math.min(Math.max(devicePixelRatio, 1), 2) });
      for (const event of isNew ? ["plotly_relayouting", "plotly_relayout"] : []) {
        area.on(event, (change) => viewing.handled === area && change["scene.camera"] && moveCamera(change["scene.camera"], area));
      }
    }
  }

  // Dragging the slider asks for frames faster than they can be drawn, so only the latest is.
  async seek(at) {
    this.at = at;
    if (this.isDrawing) return;
    this.isDrawing = true;
    for (let drawn = null; drawn !== this.at && !this.isOver; ) {
      drawn = this.at;
      await this.draw();
      await new Promise(requestAnimationFrame);
    }
    this.isDrawing = false;
    if (!this.isPlaying && !this.isOver) remember({ frame: this.frames[this.at] });
  }

  async toggle() {
    const playing = (this.isPlaying = !this.isPlaying && {});
    this.button.textContent = playing ? "Pause" : "Play";
    if (!playing) return remember({ frame: this.frames[this.at] });
    while (this.isPlaying === playing && !this.isOver) {
      const pause = new Promise((resume) => setTimeout(resume, MILLISECONDS_A_FRAME));
      if (!viewing.isDragging) await this.seek((this.at + 1) % this.frames.length);
      await pause;
    }
  }

  save(view) {
    const filename = fileName(`${view.run.name} ${state.case} frame ${this.frames[this.at]}`);
    return Plotly.downloadImage(this.figureOf(view, ON_PAPER.paper, ON_PAPER.ink), { format: "png", filename, ...PRINT_SIZE });
  }

  // Puts the timeline's cursor on a chart by frame, and lets a click there move it.
  drive(area) {
    const [first, last] = area.frames;
    const { l: left, r: right } = TIMELINE_MARGIN;
    const cursor = area.appendChild(element("div", { className: "cursor" }));
    const move = (frame) => (cursor.style.left = `calc(${left}px + ${(frame - first) / (last - first)} * (100% - ${left + right}px))`);
    this.cursors.push(move);
    move(this.frames[this.at]);
    area.addEventListener("pointerdown", ({ clientX, target }) => {
      const { x, width } = area.getBoundingClientRect();
      if (!target.closest(".legend")) this.seek(nearest(this.frames, first + ((last - first) * (clientX - x - left)) / (width - left - right)));
    });
  }

  addControls(below) {
    this.button = element("button", { className: "play", onclick: () => this.toggle() }, "Play");
    this.slider = element("input", { type: "range", max: this.frames.length - 1, ariaLabel: "Frame", oninput: () => this.seek(Number(this.slider.value)) });
    [this.counter, this.tile, this.legend] = range(3).map(() => element("span"));
    this.legend.className = "legend";
    const choose = (key) => (value) => {
      viewing[key] = value;
      this.draw();
    };
    const realign = (title) => {
      this.alignment = title;
      this.survey();
      this.drawLegend();
      this.draw();
    };
    const choices = [chooser("Show", SIDES, viewing.sides, choose("sides")), chooser("Camera", FOLLOWED, viewing.follow, choose("follow"))];
    if (this.alignments.length > 1) choices.unshift(chooser("Prediction", this.alignments.map(({ title }) => [title, title]), this.alignment, realign));
    const zooming = element("span", {}, tool("+", "Zoom in", () => zoom(0.75)), tool("−", "Zoom out", () => zoom(1 / 0.75)),
      tool("Reset", "Reset the camera", () => {
        moveCamera(this.firstCamera());
        viewing.isTurned = false;
      }));
    if (this.frames.length > 1) below.append(element("div", { className: "timeline" }, this.button, this.slider, this.counter));
    below.append(element("div", { className: "bar options" }, ...choices, zooming), this.legend);
    this.drawLegend();
  }

  drawLegend() {
    const key = (background, text, className = "swatch") => element("span", {}, element("i", { className, style: `background: ${background}` }), text);
    const tracks = this.views.flatMap(({ playback }) => playback.tracks);
    const keys = tracks.some(({ role }) => role === "truth") ? [key(css(TINTS.truth), tracks.filter(({ role }) => role === "truth").length > 1 ? "ground truth" : tracks.find(({ role }) => role === "truth").name)] : [];
    const plainTracks = tracks.filter((track) => track.role !== "truth" && !track.against && !track.errors.length && !track.marks.length);
    if (plainTracks.some((track) => !track.is_object)) keys.push(key(css(TINTS.prediction), "prediction"));
    if (plainTracks.some((track) => track.is_object)) keys.push(key(css(TINTS.object), "predicted object"));
    if (this.look.largestError) {
      const ramp = `linear-gradient(to right, ${ERROR_STOPS.map(css)})`;
      keys.push(element("span", { className: "scale" }, "error 0 ", key(ramp, `${lengthText(this.look.largestError, this.first.unit)} or more`, "ramp")));
    }
    for (const mark of [1, 2]) if (tracks.some((track) => track.marks.includes(mark))) keys.push(key(css(MARKS[mark].tint), MARKS[mark].name));
    this.legend.replaceChildren(...keys, this.tile);
  }
}
