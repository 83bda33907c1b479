// Two lines against the weight's logarithm, with a dot on each at the chosen weight.
function tradeOff(curve, point) {
  const [first, last] = [curve[0][0], curve.at(-1)[0]];
  const x = (power) => 38 + (250 * (power - first)) / (last - first);
  const y = (share) => 228 - 190 * share;
  const scales = { 1: 1, 2: Math.max(...curve.map((row) => row[2])) || 1 };
  const line = (column, colour, dashes, name) => `
    <polyline points="${curve.map((row) => [x(row[0]), y(row[column] / scales[column])]).join(" ")}" fill="none"
      stroke="${colour}" stroke-width="2.5" stroke-dasharray="${dashes}"/>
    <circle cx="${x(point[0])}" cy="${y(point[column] / scales[column])}" r="5.5" fill="${colour}"/>
    <path d="M38 ${15 * column - 7}h22" stroke="${colour}" stroke-width="2.5" stroke-dasharray="${dashes}"/>
    <text x="66" y="${15 * column - 3}">${name}</text>`;
  const powers = curve.map(([power]) => power).filter(Number.isInteger);
  return `<svg viewBox="0 0 312 268" role="img" fill="currentColor" font-size="13"
      aria-label="As the weight grows, the chance of the move and the distance from the usual traffic both fall.">
    <path d="M38 38V228H288" fill="none" stroke="currentColor"/>
    ${[0, 0.5, 1].map((share) => `<text x="34" y="${y(share) + 4}" text-anchor="end">${100 * share}%</text>`).join("")}
    ${powers.map((power) => `<text x="${x(power)}" y="245" text-anchor="middle">${10 ** power}</text>`).join("")}
    <text x="163" y="263" text-anchor="middle">realness weight</text>
    ${line(1, "#2b8ccb", "none", "chance of the move")}${line(2, "#D55E00", "5 3", "distance from usual (100% = its largest)")}
  </svg>`;
}

function build(el, scenery, controls) {
  const { examples } = scenery;
  const [first, second, last] = [0, 1, -1].map((index) => examples[0].curve.at(index)[0]);
  const weight = (power) => String(Number((10 ** power).toPrecision(3)));
  const [sentence, chart] = [sentenceBox(), make("div", { class: "chart" })];
  const rows = [channelRow(scenery, "SpatialAM's answer", ""), channelRow(scenery, "Less the usual traffic", "")];
  el.append(
    make(
      "div",
      { class: "controls" },
      controls.slider("log_weight", "Realness weight", first, last, controls.live ? 0.01 : second - first, weight),
      controls.menu("example", "Driver", examples.map(({ name }, index) => [index, name])),
    ),
    sentence,
    make("div", { class: "beside" }, chart, make("div", {}, channelNames(scenery), ...rows)),
  );
  return (view, { example }) => {
    sentence.textContent = view.text;
    chart.innerHTML = tradeOff(examples[example].curve, view.point); // numbers only
    rows[0].paint(view.traffic, examples[example]);
    rows[1].paint(view.change, examples[example]);
  };
}
