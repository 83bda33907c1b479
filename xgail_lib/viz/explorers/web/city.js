const clock = (minute) => [Math.floor(minute / 60), minute % 60].map((n) => String(n).padStart(2, "0")).join(":");

function cityMap(scenery, controls) {
  const { rows, columns, places } = scenery;
  const [across, down] = [Math.round(20 * scenery.squeeze), 20];
  const element = canvas("Map of San Francisco. Click a place, or use the arrow keys.", columns * across, rows * down);
  const pen = element.getContext("2d");
  const centre = (cell) => [((cell % columns) + 0.5) * across, (Math.floor(cell / columns) + 0.5) * down];
  const offered = controls.live ? scenery.reachable : places.map(([cell]) => cell);
  const chooseNearest = (x, y, cells) => {
    const distance = (cell) => Math.hypot(centre(cell)[0] - x, centre(cell)[1] - y);
    if (cells.length) controls.choose({ cell: cells.reduce((a, b) => (distance(b) < distance(a) ? b : a)) });
  };
  element.tabIndex = 0;
  element.onclick = ({ offsetX, offsetY }) => {
    const scale = element.width / element.clientWidth;
    chooseNearest(offsetX * scale, offsetY * scale, offered);
  };
  element.onkeydown = (event) => {
    const way = { ArrowUp: [0, -1], ArrowDown: [0, 1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] }[event.key];
    if (!way) return;
    event.preventDefault();
    event.stopPropagation(); // the book turns the page on a left or right arrow
    const [x, y] = centre(controls.choice().cell);
    const ahead = (cell) => {
      const [dx, dy] = [centre(cell)[0] - x, centre(cell)[1] - y];
      return dx * way[0] + dy * way[1] > Math.hypot(dx, dy) / 2;
    };
    chooseNearest(x, y, offered.filter(ahead));
  };
  element.paint = (cell, name) => {
    pen.fillStyle = "#fff";
    pen.fillRect(0, 0, element.width, element.height);
    pen.globalAlpha = 0.7;
    pen.drawImage(scenery.streets, 0, 0, element.width, element.height);
    pen.globalAlpha = 1;
    const dot = (at, radius, colour) => {
      pen.beginPath();
      pen.arc(...centre(at), radius, 0, 2 * Math.PI);
      Object.assign(pen, { fillStyle: colour, strokeStyle: "#fff", lineWidth: 4 });
      pen.stroke();
      pen.fill();
    };
    places.forEach(([at]) => dot(at, 7, "#0072B2"));
    dot(cell, 12, "#D55E00");
    const [x, y] = centre(cell);
    Object.assign(pen, { strokeStyle: "#D55E00", lineWidth: 3 });
    pen.strokeRect(x - (SIDE * across) / 2, y - (SIDE * down) / 2, SIDE * across, SIDE * down);
    Object.assign(pen, { fillStyle: "#000", strokeStyle: "#fff", lineWidth: 7, font: "24px sans-serif" });
    const width = pen.measureText(name).width;
    const spot = [Math.max(6, Math.min(x - width / 2, element.width - width - 6)), Math.max(24, y - 22)];
    pen.strokeText(name, ...spot);
    pen.fillText(name, ...spot);
    pen.fillRect(20, element.height - 24, (2 / scenery.kilometres) * across, 4);
    pen.fillText("2 km   N↑", 20, element.height - 34);
  };
  return element;
}

function build(el, scenery, controls) {
  const places = controls.menu("cell", "Place", scenery.places);
  const elsewhere = make("option", { hidden: "" });
  places.lastChild.append(elsewhere);
  const headings = [[-1, "any"], ...scenery.directions.map(([, name], heading) => [heading, name])];
  const when = controls.live
    ? [
        controls.slider("minute", "Time", 0, 1435, 5, clock),
        controls.menu("weekend", "Day", [[0, "weekday"], [1, "weekend"]]),
        controls.menu("heading", "Last move", headings),
      ]
    : [controls.menu("minute", "Time on a weekday", scenery.minutes.map((minute) => [minute, clock(minute)]))];
  const likeliest = controls.button("Follow the likeliest", () => controls.choose({ direction: -1 }));
  const bars = scenery.directions.map(([, name], direction) => {
    const button = controls.button("", () => controls.choose({ direction }));
    button.title = name;
    return button;
  });
  const [sentence, policy, map] = [sentenceBox(), make("span"), cityMap(scenery, controls)];
  const rows = [
    channelRow(scenery, "Real traffic", ""),
    channelRow(scenery, "Importance", "what this hour adds to this way"),
    channelRow(scenery, "SpatialAM", "the ideal traffic, less the usual"),
  ];
  el.append(
    make("div", { class: "controls" }, places, ...when, likeliest),
    make("div", { class: "heading" }, policy),
    make("div", { class: "bars", role: "group", "aria-label": "Direction to explain" }, ...bars),
    sentence,
    make("div", { class: "beside" }, map, make("div", {}, channelNames(scenery), ...rows)),
  );

  return (view, { cell, direction }) => {
    Object.assign(elsewhere, { value: cell, textContent: view.place });
    places.lastChild.value = cell;
    likeliest.setAttribute("aria-pressed", direction < 0);
    policy.replaceChildren(make("b", {}, "The policy"), ` ${view.otherwise}. When it moves (pick a way):`);
    bars.forEach((button, index) => {
      button.replaceChildren(make("b", {}, scenery.directions[index][0]), `${view.chances[index]}%`);
      button.style.setProperty("--share", `${view.chances[index]}%`);
      button.setAttribute("aria-pressed", index === view.direction);
    });
    sentence.replaceChildren(view.text, " ", make("small", {}, view.evidence));
    map.paint(cell, view.place);
    const where = { cell, direction: view.direction };
    const outline = (cells) => Array.from({ length: SIDE * SIDE }, (_, index) => (cells.includes(index) ? 0 : -1));
    rows[0].paint(view.traffic, where, "", view.named.map(outline));
    rows[1].paint(view.importance, where, " points", view.named.map(outline));
    rows[2].setAttribute("aria-busy", !view.ideal);
    if (view.ideal) rows[2].paint(view.ideal, where);
  };
}
