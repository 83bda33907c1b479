const CITY_SIDE = 16;
const FIELDS = [
  ["Passengers", "true, at noon"],
  ["Hidden field", "drivers follow it"],
  ["Pickups", "measured"],
  ["Volume", "measured"],
];
const WORDS = { 1: "like", "-1": "avoid", 0: "no effect", null: "unclear" };

function fieldPanel(label, colours) {
  const size = 12;
  const element = canvas(label, CITY_SIDE * size, CITY_SIDE * size);
  const pen = element.getContext("2d");
  element.paint = (cells) =>
    [...cells].forEach((character, index) => {
      pen.fillStyle = colourOf(character, colours);
      pen.fillRect((index % CITY_SIDE) * size, Math.floor(index / CITY_SIDE) * size, size, size);
    });
  return element;
}

// A row for each channel: the range of one procedure's readings, its verdict, and whether that is true.
function verdictChart(channels, ranges, said, truth, limit) {
  const x = (value) => 132 + (70 * value) / limit;
  const rows = channels.map((channel, index) => {
    const [y, [low, high], verdict] = [16 + 24 * index, ranges[index], said[index]];
    const [colour, mark] =
      verdict === null ? ["#8a8a8a", ""] : verdict === truth[index] ? ["#2b8ccb", " ✓"] : ["#D55E00", " ✗"];
    return `<text x="0" y="${y + 4}">${channel}</text>
      <path d="M${x(low)} ${y}H${x(high)}" stroke="${colour}" stroke-width="8" stroke-linecap="round"/>
      <text x="212" y="${y + 4}" font-weight="${mark === " ✗" ? "bold" : "normal"}">${WORDS[verdict]}${mark}</text>`;
  });
  const label = channels.map((channel, index) => `${channel}: ${WORDS[said[index]]}`).join(", ");
  return `<svg viewBox="0 0 290 120" role="img" fill="currentColor" font-size="12" aria-label="${label}">
    ${rows.join("")}<path d="M132 4V100" stroke="currentColor"/>
    <text x="126" y="115" text-anchor="end">← away</text><text x="138" y="115">toward →</text>
  </svg>`;
}

function build(el, scenery, controls) {
  const { amount } = scenery.colours;
  const sentence = sentenceBox();
  const panels = FIELDS.map(([name, note]) => fieldPanel(`${name}, ${note}`, amount));
  const title = ([name, note]) => make("span", {}, make("b", {}, name), make("small", {}, note));
  const charts = { paper: make("div"), ours: make("div") };
  const titled = (who, ...words) => make("div", {}, make("div", { class: "names" }, title(words)), charts[who]);
  el.append(
    make(
      "div",
      { class: "controls" },
      controls.slider("feedback", "Feedback", 0, 1, scenery.step, (share) => `${Math.round(100 * share)}%`),
      controls.menu("kind", "Simulated drivers who", [...scenery.drivers.entries()]),
    ),
    sentence,
    make("div", { class: "four names" }, ...FIELDS.map(title)),
    make("div", { class: "four" }, ...panels),
    make("div", { class: "heading" }, make("span"), colourKey(amount, "low", "high")),
    make(
      "div",
      { style: "display: grid; grid-template-columns: repeat(auto-fit, minmax(15rem, 1fr)); gap: 0.6rem 1.2rem" },
      titled("paper", "The paper's procedure", "95% interval over its pictures"),
      titled("ours", "Ours", "range over the ways of measuring, nearby"),
    ),
  );
  return (view) => {
    sentence.textContent = view.text;
    panels.forEach((panel, index) => panel.paint(view.maps[index]));
    for (const [who, chart] of Object.entries(charts)) {
      // Numbers and our own words only.
      chart.innerHTML = verdictChart(scenery.channels, view.ranges[who], view.said[who], view.truth, scenery.limits[who]);
    }
  };
}
