// Everything is in the scenery, so the page can answer for any cell and hours without a kernel.

function adviceMap(scenery, controls) {
  const { rows, columns, reachable } = scenery;
  const [across, down] = [Math.round(20 * scenery.squeeze), 20];
  const element = canvas("Map of San Francisco. Click to drop a taxi, or use the arrow keys.", columns * across, rows * down);
  const pen = element.getContext("2d");
  const centre = (cell) => [((cell % columns) + 0.5) * across, (Math.floor(cell / columns) + 0.5) * down];
  element.tabIndex = 0;
  element.onclick = ({ offsetX, offsetY }) => {
    const scale = element.width / element.clientWidth;
    const away = (cell) => Math.hypot(centre(cell)[0] - offsetX * scale, centre(cell)[1] - offsetY * scale);
    controls.choose({ cell: reachable.reduce((a, b) => (away(b) < away(a) ? b : a)) });
  };
  element.onkeydown = (event) => {
    const step = { ArrowUp: -columns, ArrowDown: columns, ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step) return;
    event.preventDefault();
    event.stopPropagation(); // the book turns the page on a left or right arrow
    const here = controls.choice().cell;
    const inLine = (cell) => (Math.abs(step) > 1 ? (cell - here) % columns === 0 : centre(cell)[1] === centre(here)[1]);
    const ahead = reachable.filter((cell) => inLine(cell) && (cell - here) * step > 0);
    if (ahead.length) controls.choose({ cell: ahead.at(step > 0 ? 0 : -1) });
  };
  element.paint = (shades, route, goal) => {
    [...shades].forEach((character, cell) => {
      pen.fillStyle = colourOf(character, scenery.colours.amount);
      pen.fillRect(centre(cell)[0] - across / 2, centre(cell)[1] - down / 2, across, down);
    });
    pen.globalAlpha = 0.35;
    pen.drawImage(scenery.streets, 0, 0, element.width, element.height);
    pen.globalAlpha = 1;
    const ring = (cell, radius) => {
      pen.beginPath();
      pen.arc(...centre(cell), radius, 0, 2 * Math.PI);
      haloed(pen, 4, "#0072B2");
    };
    if (route.length > 1) {
      pen.beginPath();
      route.forEach((cell) => pen.lineTo(...centre(cell)));
      const [[x, y], [endX, endY]] = route.slice(-2).map(centre);
      arrow(pen, endX, endY, Math.atan2(endX - x, y - endY), -28, 0);
      haloed(pen, 5, "#0072B2");
      ring(goal, 15);
    }
    ring(route[0], 9);
    pen.fillStyle = "#0072B2";
    pen.fill();
    Object.assign(pen, { fillStyle: "#000", font: "24px sans-serif" });
    pen.fillRect(20, element.height - 24, (2 / scenery.kilometres) * across, 4);
    pen.fillText("2 km   N↑", 20, element.height - 34);
  };
  return element;
}

function minutesBar(label, colour) {
  const [text, bar] = [make("b"), make("div", { style: `height: 1em; background: ${colour}` })];
  const element = make("div", {}, make("div", { class: "heading" }, label, text), bar);
  element.paint = (minutes, longest) => {
    text.textContent = `${minutes.toFixed(1)} minutes`;
    bar.style.width = `${(100 * minutes) / longest}%`;
  };
  return element;
}

function build(el, scenery, controls) {
  const places = controls.menu("cell", "Place", scenery.places);
  const elsewhere = make("option", { hidden: "" }, "on the map");
  places.lastChild.append(elsewhere);
  const hours = controls.menu("period", "Hours", scenery.periods.map(({ name }, period) => [period, name]));
  const [map, sentence, note] = [adviceMap(scenery, controls), sentenceBox(), make("p", { class: "silent" })];
  const bars = [minutesBar("With the advice", "#0072B2"), minutesBar("Driving as the fleet does", "#999")];
  const key = colourKey(scenery.colours.amount, `${scenery.scale[0]}`, `${scenery.scale[1]} minutes to a fare, for the fleet`);
  el.append(
    make("div", { class: "controls" }, places, hours),
    make(
      "div",
      { class: "beside", style: "margin-top: 0.6rem" },
      make("div", {}, map),
      make("div", {}, sentence, ...bars, note, key),
    ),
  );

  return (_, { cell, period }) => {
    const now = scenery.periods[period];
    const index = scenery.reachable.indexOf(cell);
    const [usual, saved, low, high] = now.tenths.map((tenths) => tenths[index] / 10);
    const route = now.routes[index].reduce((cells, step) => [...cells, cells.at(-1) + step], [cell]);
    const [here, there] = [scenery.names[cell], scenery.names[now.goals[index]]];
    const way = scenery.directions[now.ways[index]];
    const goal = `${here === there ? "and keep close to" : "toward"} ${there.replace(/^\w+ /, "")}`;
    elsewhere.value = cell;
    places.lastChild.value = cell;
    sentence.textContent = `A vacant taxi ${here}. ${way ? `Head ${way}, ${goal}.` : "No advice: too few searches passed this way."}`;
    bars[0].paint(usual - saved, Math.max(usual, 30));
    bars[1].paint(usual, Math.max(usual, 30));
    note.textContent =
      (now.tenths[1][index] === null
        ? "Too few searches passed here at these hours to give a saving. "
        : `It saves ${saved.toFixed(1)} minutes (${low.toFixed(1)} to ${high.toFixed(1)}, scaled from the whole ` +
          "city's 95% interval and not measured here). ") +
      (way ? "The ring marks where fares come quickest along the route. " : "") +
      (now.thin[index] ? "The data is thin here at these hours." : "");
    map.paint(now.map, route, now.goals[index]);
  };
}
