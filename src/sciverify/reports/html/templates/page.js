const COLOURS = ["#2166ac", "#d9660b", "#1b9e77", "#c2185b", "#7b52ab", "#8c6d31", "#17a2c7", "#59626f"];
const panel = (title, ...parts) => html("figure", {}, html("figcaption", {}, title), ...parts);

function drawCharts(holder, charts) {
  const cards = charts.map(() => holder.appendChild(html("div", { class: "card" })));
  charts.forEach((chart, n) => {
    const lines = chart.lines.map((line, number) => ({ ...line, colour: COLOURS[number] }));
    const plot = linePlot(lines, chart.label, { width: Math.max(cards[n].clientWidth - 32, 300), height: 200, ratios: true });
    cards[n].append(panel(chart.title, plot, legend(lines, chart.more && `and ${chart.more} with smaller errors`)));
  });
}

function linePanels(picture) {
  const line = (name, colour) => ({ name, colour, x: picture.x, y: picture[name] });
  const size = { width: 380, height: 220 };
  const both = [line("candidate", COLOURS[1]), { ...line("reference", "#8fb8de"), weight: 4.5 }];
  return [
    panel("Reference and candidate", linePlot(both, picture.label, size), legend(both)),
    panel("Candidate \u2212 reference", linePlot([line("difference", COLOURS[4])], picture.label, size)),
    panel("Error / bound", linePlot([line("ratio", COLOURS[3])], picture.label, { ...size, ratios: true })),
  ];
}

const imagePanels = (picture) => [
  panel("Reference", imagePlot(picture, picture.reference, PALETTES.values)),
  panel("Candidate", imagePlot(picture, picture.candidate, PALETTES.values)),
  panel("Candidate \u2212 reference", imagePlot(picture, picture.difference, PALETTES.signed)),
  panel("Error / bound", imagePlot(picture, picture.ratio, PALETTES.ratio)),
];

for (const script of document.querySelectorAll(".evidence > script")) {
  const root = script.parentElement;
  const { charts, pictures, control } = JSON.parse(script.textContent);
  if (control) connectControl(root, control);
  const draw = () => {
    if (charts.length) drawCharts(root.querySelector(".charts"), charts);
    root.querySelectorAll(".panels").forEach((holder, n) => {
      holder.append(...(pictures[n].axes ? imagePanels : linePanels)(pictures[n]));
    });
  };
  // A chart takes its width from the page, so a closed case is drawn once it opens.
  const closed = root.closest("details:not([open])");
  if (closed) closed.addEventListener("toggle", draw, { once: true });
  else draw();
}
