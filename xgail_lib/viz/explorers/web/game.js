const [WIDTH, HEIGHT, ZOOM] = [160, 172, 4];
const MILLISECONDS_A_STEP = 200; // a third of the game's own speed

function screenPanel(label) {
  const element = canvas(label, WIDTH * ZOOM, HEIGHT * ZOOM);
  const pen = element.getContext("2d");
  pen.scale(ZOOM, ZOOM);
  return [element, pen];
}

// The inverse of Python's `_strokes`.
function paintStrokes(pen, strokes) {
  for (const [colour, runs] of Object.entries(strokes)) {
    pen.fillStyle = colour;
    for (let index = 0, start = 0; index < runs.length; index += 2) {
      start += runs[index];
      pen.fillRect(start % WIDTH, Math.floor(start / WIDTH), runs[index + 1], 1);
    }
  }
}

const grown = ([x, y, width, height], margin) => [x - margin, y - margin, width + 2 * margin, height + 2 * margin];

function build(el, scenery, controls) {
  const [screen, pen] = screenPanel("The game, with frames round the objects that the sentences name");
  const [map, mapPen] = screenPanel("Each object in the colour of its saliency");
  const learned = scenery.learned ? { paper: "The paper's model", centred: "Our model" } : {};
  const speakers = { rules: "The paper's rules", text: "Verified", ...learned };
  const silences = { rules: "The rules skip this frame.", text: "No reason passes the test." };
  const lines = Object.fromEntries(Object.keys(speakers).map((name) => [name, make("dd")]));
  const said = Object.entries(speakers).flatMap(([name, who]) => [make("dt", { class: name }, who), lines[name]]);
  const sentences = make("dl", { "aria-live": "polite" }, ...said);

  let timer = null;
  const setPlaying = (playing) => {
    clearInterval(timer);
    timer = playing ? setInterval(advance, MILLISECONDS_A_STEP) : null;
    play.textContent = playing ? "Pause" : "Play";
    sentences.setAttribute("aria-live", playing ? "off" : "polite");
  };
  const advance = () => {
    if (!el.isConnected) return setPlaying(false);
    controls.choose({ step: (controls.choice().step + 1) % scenery.steps });
  };
  const play = controls.button("Play", () => setPlaying(timer === null));
  const next = controls.button("Next junction", () => {
    const { junctions } = scenery;
    const ahead = junctions.find((step) => step > controls.choice().step && !junctions.includes(step - 1));
    setPlaying(false);
    controls.choose({ step: ahead ?? junctions[0] ?? 0 });
  });
  const liveOnly = [
    controls.slider("radius", "Rules' radius", 10, 160, 5),
    controls.menu("rival", "Ask", [[0, "why?"], ...scenery.moves.map(([move, word]) => [move, `why not ${word}?`])]),
  ];
  const scrub = controls.slider("step", "Step", 0, scenery.steps - 1, 1);
  const key = colourKey(scenery.colours.signed, "glad of it", "better off without");
  el.append(
    make("div", { class: "controls" }, play, next, scrub, ...(controls.live ? liveOnly : [])),
    make("div", { class: "two" }, screen, map, make("small", {}, "The game, and each object's saliency. The arrow is her move."), key),
    sentences,
  );

  return (view) => {
    for (const [name, line] of Object.entries(lines)) {
      line.textContent = view[name] || silences[name];
      line.classList.toggle("silent", !view[name]);
    }
    for (const each of [pen, mapPen]) [scenery.backdrop, view.strokes].forEach((part) => paintStrokes(each, part));
    for (const [name, colour, dashes, margin] of [["verified", "#fff", [], 1.5], ["rules", "#F0E442", [2, 1.5], 3]]) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: 0.7, lineCap: "butt" });
      pen.setLineDash(dashes);
      view.named[name].forEach((box) => pen.strokeRect(...grown(box, margin)));
    }
    pen.setLineDash([]);

    // The maze turns pale grey, so that the only colours left are the saliency's.
    for (const [globalCompositeOperation, fillStyle] of [["saturation", "#888"], ["difference", "#fff"], ["source-over", "#fffa"]]) {
      Object.assign(mapPen, { globalCompositeOperation, fillStyle }).fillRect(0, 0, WIDTH, HEIGHT);
    }
    for (let index = view.boxes.length - 1; index >= 0; index--) { // sprites come first, and go on top
      const colour = colourOf(view.saliency[index], scenery.colours.signed);
      Object.assign(mapPen, { fillStyle: colour, strokeStyle: "#666", lineWidth: 0.25 });
      mapPen.fillRect(...grown(view.boxes[index], 1));
      mapPen.strokeRect(...grown(view.boxes[index], 1));
    }
    mapPen.beginPath();
    mapPen.arc(...view.pacman, 4, 0, 2 * Math.PI);
    mapPen.fillStyle = "gold";
    mapPen.fill();
    haloed(mapPen, 0.5);
    for (const [each, ...colours] of [[pen, "#fff", "#000"], [mapPen]]) {
      each.beginPath();
      arrow(each, ...view.pacman, Math.atan2(view.move[0], -view.move[1]), 7, 15);
      haloed(each, 1, ...colours);
    }
  };
}
