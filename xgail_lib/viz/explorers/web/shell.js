// Joins an explorer's `build` function to its model, which is either the kernel's or a stand-in.

function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

// Labelled controls, each of which sets one part of the choice and follows it.
function controlsOf(model) {
  const followers = [];
  let choice = model.get("choice");
  let waiting = false;
  const follow = () => followers.forEach((follower) => follower(choice));
  const answered = () => {
    const asked = model.get("view").choice;
    return Object.keys(choice).every((name) => asked[name] === choice[name]);
  };
  // One question at a time, so that dragging a slider does not queue work for the kernel.
  const ask = () => {
    waiting = !answered();
    if (!waiting) return;
    model.set("choice", choice);
    model.save_changes();
  };
  const choose = (changes) => {
    choice = { ...choice, ...changes };
    follow();
    if (!waiting) ask();
  };
  const receive = () => {
    if (waiting) return ask();
    choice = model.get("view").choice;
    follow();
  };
  const bind = (name, label, input, shown) => {
    input.name = name;
    input.setAttribute("aria-label", label);
    input.oninput = () => choose({ [name]: Number(input.value) });
    const output = make("span", { class: "value" });
    followers.push((now) => {
      input.value = now[name];
      if (shown) input.setAttribute("aria-valuetext", (output.textContent = shown(now[name])));
    });
    return make("label", { class: input.type }, make("span", {}, label, " ", output), input);
  };
  return {
    live: !model.isStandIn,
    choice: () => choice,
    choose,
    receive,
    slider: (name, label, min, max, step, shown = String) =>
      bind(name, label, make("input", { type: "range", min, max, step }), shown),
    menu: (name, label, options) =>
      bind(name, label, make("select", {}, ...options.map(([value, text]) => make("option", { value }, text)))),
    button: (text, onclick) => make("button", { type: "button", onclick }, text),
  };
}

async function render({ model, el }) {
  const scenery = { ...model.get("scenery") };
  if (scenery.streets) {
    scenery.streets = make("img", { src: scenery.streets });
    await scenery.streets.decode();
  }
  const controls = controlsOf(model);
  el.classList.add("xgail-explorer");
  el.replaceChildren();
  const draw = build(el, scenery, controls);
  const update = () => {
    const view = model.get("view");
    controls.receive();
    draw(view, view.choice);
    el.dataset.ready = controls.live ? "live" : "static";
  };
  model.on("change:view", update);
  update();
  return () => model.off("change:view", update);
}

async function standIn(name) {
  for (const el of document.querySelectorAll(`[data-explorer="${name}"][data-state]`)) {
    const bytes = Uint8Array.from(atob(el.dataset.state), (character) => character.charCodeAt(0));
    delete el.dataset.state;
    const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const { scenery, choice, first, views } = await new Response(unpacked).json();
    const state = { scenery, choice, view: first };
    let changed;
    const model = {
      isStandIn: true,
      get: (trait) => state[trait],
      set: (trait, value) => (state[trait] = value),
      on: (_, listener) => (changed = listener),
      save_changes() {
        state.view = { ...views[Object.values(state.choice).join()], choice: state.choice };
        changed();
      },
    };
    await render({ model, el });
  }
}

export default { render };
