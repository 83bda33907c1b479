// Maps, keys and arrows that the explorers share.

const SIDE = 15;
const OUT_OF_REACH = "#dde3e8";

// Python's `levels` writes one character for each value.
const colourOf = (character, colours) => colours[character.charCodeAt(0) - 48] ?? OUT_OF_REACH;

function canvas(label, width, height) {
  return make("canvas", { role: "img", "aria-label": label, width, height });
}

function colourKey(colours, low, high) {
  const bar = make("i", { style: `background: linear-gradient(to right, ${colours.join()})` });
  return make("span", { class: "key" }, low, bar, high);
}

// A dark line on a light one shows on any colour.
function haloed(pen, width, dark = "#000", light = "#fff") {
  for (const [colour, extra] of [[light, width], [dark, 0]]) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: width + extra, lineCap: "round", lineJoin: "round" });
    pen.stroke();
  }
}

function arrow(pen, x, y, angle, from, to) {
  const tip = [x + to * Math.sin(angle), y - to * Math.cos(angle)];
  for (const [share, turn] of [[1, 0], [0.45, 0.6], [0.45, -0.6]]) {
    const length = share * (to - from);
    pen.moveTo(...tip);
    pen.lineTo(tip[0] - length * Math.sin(angle + turn), tip[1] + length * Math.cos(angle + turn));
  }
}

// The 15 x 15 cells round a driver, over the streets. `clusters` numbers the cells to outline, from 0.
function windowPanel(scenery, label) {
  const [across, down] = [Math.round(20 * scenery.squeeze), 20];
  const element = canvas(label, SIDE * across, SIDE * down);
  const pen = element.getContext("2d");
  element.paint = (cells, colours, { cell, direction, clusters }) => {
    pen.fillStyle = OUT_OF_REACH;
    pen.fillRect(0, 0, element.width, element.height);
    const corner = (index) => [(index % SIDE) * across, Math.floor(index / SIDE) * down];
    [...cells].forEach((character, index) => {
      pen.fillStyle = colourOf(character, colours);
      pen.fillRect(...corner(index), across, down);
    });
    const [left, top] = [(cell % scenery.columns) - 7, Math.floor(cell / scenery.columns) - 7];
    pen.globalAlpha = 0.22;
    pen.drawImage(scenery.streets, -left * across, -top * down, scenery.columns * across, scenery.rows * down);
    pen.globalAlpha = 1;
    pen.beginPath();
    clusters?.forEach((cluster, index) => {
      if (cluster < 0) return;
      const [x, y] = corner(index);
      const edge = (neighbour, ...ends) => {
        if (clusters[neighbour] === cluster) return;
        pen.moveTo(x + ends[0] * across, y + ends[1] * down);
        pen.lineTo(x + ends[2] * across, y + ends[3] * down);
      };
      edge(index - SIDE, 0, 0, 1, 0);
      edge(index + SIDE, 0, 1, 1, 1);
      edge(index % SIDE ? index - 1 : -1, 0, 0, 0, 1);
      edge((index + 1) % SIDE ? index + 1 : -1, 1, 0, 1, 1);
    });
    const middle = [element.width / 2, element.height / 2];
    pen.moveTo(middle[0] + 5, middle[1]);
    pen.arc(...middle, 5, 0, 2 * Math.PI);
    // Well out from the driver, since the cells that matter most are next to them.
    if (direction !== undefined) arrow(pen, ...middle, (direction * Math.PI) / 4, 78, 112);
    haloed(pen, 2.5);
  };
  return element;
}

// A titled row with one panel for each traffic channel. `maps` is a list, or has a `limit` either side of 0.
function channelRow(scenery, title, note) {
  const panels = scenery.channels.map((channel) => windowPanel(scenery, `${title}: ${channel}`));
  const key = make("span");
  const heading = make("div", { class: "heading" }, make("span", {}, make("b", {}, title), " ", note), key);
  const element = make("div", {}, heading, make("div", { class: "four" }, ...panels));
  element.paint = (maps, where, unit = "", outlines = []) => {
    const { amount, signed } = scenery.colours;
    const ends = maps.limit ? [`−${maps.limit}`, `+${maps.limit}${unit}`] : ["low", "high"];
    const colours = maps.limit ? signed : amount;
    key.replaceChildren(colourKey(colours, ...ends));
    panels.forEach((panel, index) =>
      panel.paint((maps.maps ?? maps)[index], colours, { ...where, clusters: outlines[index] }),
    );
  };
  return element;
}

function channelNames(scenery) {
  const name = (channel, index) => make("span", {}, make("b", {}, channel), make("small", {}, scenery.units[index]));
  return make("div", { class: "four names" }, ...scenery.channels.map(name));
}

const sentenceBox = () => make("p", { class: "sentence", "aria-live": "polite" });
