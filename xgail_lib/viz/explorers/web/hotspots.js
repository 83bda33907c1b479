function build(el, scenery, controls) {
  const { amount, signed } = scenery.colours;
  const greys = amount.map((_, level) => `hsl(0 0% ${(100 * level) / (amount.length - 1)}%)`);
  const limit = scenery.scores.limit;
  const steps = [
    ["1. The map", colourKey(amount, "low", "high")],
    ["2. Its Gi* scores", colourKey(signed, `−${limit}`, `+${limit}`)],
    ["3. Clusters", colourKey(signed.slice(4, -4), "cold", "hot")],
    ["4. One mask", colourKey(greys, "covered", "kept")],
  ];
  const panels = steps.map(([title]) => windowPanel(scenery, title));
  const figures = steps.map(([title, key], index) => make("div", {}, make("b", {}, title), panels[index], key));
  const another = () => {
    const draw = controls.choice().draw + 1;
    controls.choose({ draw: controls.live ? draw : draw % scenery.draws });
  };
  const sentence = sentenceBox();
  el.append(
    make(
      "div",
      { class: "controls" },
      controls.slider("threshold", "Gi* threshold", 0, scenery.most, controls.live ? 0.01 : 0.1),
      controls.menu("channel", scenery.place, scenery.channels.map((name, index) => [index, name])),
      controls.menu("cap", "Largest cluster", [[0, "any size"], [scenery.cap, `${scenery.cap} cells`]]),
      controls.button("Another mask", another),
    ),
    sentence,
    make("div", { class: "four steps" }, ...figures),
  );
  return (view, { channel }) => {
    const { cell } = scenery;
    sentence.textContent = view.text;
    panels[0].paint(scenery.traffic[channel], amount, { cell });
    panels[1].paint(scenery.scores.maps[channel], signed, { cell });
    panels[2].paint(view.passed, signed, { cell, clusters: view.clusters });
    panels[3].paint(view.mask, greys, { cell });
  };
}
