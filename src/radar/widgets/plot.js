// Follows the chart library, which defines vegaEmbed. Tells Python what is selected in a chart.
export default {
  render({ model, el }) {
    el.classList.add("radar-plot");
    let drawn, timer, turn = 0;
    async function draw() {
      const mine = ++turn, spec = structuredClone(model.get("spec"));
      const place = document.createElement("div");
      el.replaceChildren(place);
      drawn?.finalize();
      const embedded = await vegaEmbed(place, spec, { actions: false, renderer: "svg" });
      if (mine !== turn) return embedded.finalize();
      drawn = embedded;
      drawn.view.addSignalListener(spec.params[0].name, (_, value) => {
        clearTimeout(timer);
        timer = setTimeout(() => mine === turn && model.send(JSON.parse(JSON.stringify(value))), 120);
      });
    }
    // A chart takes its container's width, and measures it again only when the window changes.
    const resized = new ResizeObserver(() => window.dispatchEvent(new Event("resize")));
    resized.observe(el);
    model.on("change:spec", draw);
    draw();
    return () => (resized.disconnect(), drawn?.finalize());
  },
};
