// Text from files enters the page only through `append`, which makes text nodes of strings.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);

// JSON has no infinity or NaN, so they come as strings; null is a cell without data.
const finite = (value) => typeof value === "number";

function short(value, digits = 3) {
  if (!finite(value)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  const plain = !rounded || (Math.abs(rounded) >= 1e-3 && Math.abs(rounded) < 10 ** Math.max(digits, 4));
  return plain ? String(rounded) : rounded.toExponential().replace("e+", "e");
}

// Enough digits to tell apart two numbers of this size that lie `step` apart.
const digitsFor = (size, step) => Math.min(16, Math.max(3, Math.ceil(Math.log10(size / step)) + 1 || 3));

function linearScale(values, count) {
  let low = Math.min(...values.filter(finite));
  let high = Math.max(...values.filter(finite));
  if (low > high) low = high = 0;
  const size = Math.max(Math.abs(low), Math.abs(high));
  // Halves, which cannot overflow.
  const half = Math.max(high / 2 - low / 2, size * 1e-14, size ? 1e-300 : 1) * 1.06;
  const middle = low / 2 + high / 2;
  const decade = 10 ** Math.floor(Math.log10(half / (count / 2)));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= half / (count / 2));
  const share = (value) => (value / 2 - middle / 2) / half + 0.5;
  const ticks = Array.from({ length: 2 * count + 1 }, (_, n) => (Math.round(middle / step) + n - count) * step)
    .filter((tick) => share(tick) >= 0 && share(tick) <= 1)
    .map((tick) => [share(tick), short(tick, digitsFor(size, step))]);
  return { share, ticks };
}

// Always shows the bound. An exact match lies on the floor, below the smallest decade.
function ratioScale(values) {
  const decades = values.filter((value) => finite(value) && value > 0).map(Math.log10);
  const high = Math.ceil(Math.max(0.5, ...decades));
  const least = Math.floor(Math.min(-0.5, ...decades));
  const stride = Math.ceil((high - Math.max(least, -8)) / 5);
  const low = Math.max(least, -stride * Math.ceil(8 / stride));
  const floor = values.includes(0) ? 0.14 : 0.04;
  const ceiling = values.includes("inf") ? 0.84 : 0.96;
  const share = (value) =>
    value > 0 ? floor + ((ceiling - floor) * (Math.max(Math.log10(value), low) - low)) / (high - low) : 0.03;
  const ticks = values.includes(0) ? [[share(0), "0"]] : [];
  if (values.includes("inf")) ticks.push([0.97, "\u221e"]);
  for (let decade = Math.ceil(low / stride) * stride; decade <= high; decade += stride) {
    const cut = decade === low && least < low ? "\u2264" : "";
    if (decade < 309) ticks.push([share(10 ** decade), decade ? cut + short(10 ** decade) : "bound"]);
  }
  return { share, ticks, bound: share(1) };
}

function linePlot(lines, axisName, { width, height, ratios = false }) {
  const heights = lines.flatMap((line) => line.y);
  const up = ratios ? ratioScale(heights) : linearScale(heights, 5);
  const along = linearScale(lines.flatMap((line) => line.x), Math.max(4, Math.floor(width / 80)));
  const left = 12 + 7 * Math.max(4, ...up.ticks.map(([, text]) => text.length));
  const [right, top, bottom] = [width - 14, 6, height - 34];
  const x = (share) => left + share * (right - left);
  const y = (share) => bottom - share * (bottom - top);
  const box = { x: left, y: top, width: right - left };
  const plot = svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height}` });
  if (ratios) plot.append(svg("rect", { ...box, class: "over", height: y(up.bound) - top }));
  for (const [share, text] of up.ticks) {
    plot.append(svg("line", { class: "grid", x1: left, x2: right, y1: y(share), y2: y(share) }));
    plot.append(label(left - 5, y(share) + 4, text, "end"));
  }
  plot.append(...along.ticks.map(([share, text]) => label(x(share), bottom + 14, text)));
  plot.append(label(x(0.5), height - 5, axisName), svg("rect", { ...box, class: "frame", height: bottom - top }));
  if (ratios) {
    plot.append(svg("line", { class: "bound", x1: left, x2: right, y1: y(up.bound), y2: y(up.bound) }));
  }
  for (const line of [...lines].reverse()) {
    let [path, dots, crosses] = ["", "", ""];
    line.y.forEach((value, n) => {
      if (value === null || !finite(line.x[n])) return;
      const across = x(along.share(line.x[n])).toFixed(1);
      if (!finite(value)) return void (crosses += `M${across - 3},${top + 2}l6,6m0,-6l-6,6`);
      const point = `${across},${y(up.share(value)).toFixed(1)}`;
      path += (path && finite(line.y[n - 1]) ? "L" : "M") + point;
      if (line.y.length <= 30 || !(finite(line.y[n - 1]) || finite(line.y[n + 1]))) dots += `M${point}h0`;
    });
    const pen = { fill: "none", stroke: line.colour, "stroke-linecap": "round", "stroke-linejoin": "round" };
    const weight = line.weight ?? 1.6;
    plot.append(svg("path", { ...pen, d: path, "stroke-width": weight }, svg("title", {}, line.name)));
    plot.append(svg("path", { ...pen, d: dots, "stroke-width": weight + 3.4 }), svg("path", { ...pen, d: crosses }));
  }
  return plot;
}

function legend(lines, ...remarks) {
  const special = lines.some((line) => line.y.some((value) => typeof value === "string"));
  return html(
    "div",
    { class: "legend" },
    ...lines.map((line) => html("span", {}, html("i", { style: `background: ${line.colour}` }), line.name)),
    ...[special && "\u00d7 not finite", ...remarks].filter(Boolean).map((text) => html("span", { class: "quiet" }, text)),
  );
}

// Colour maps as evenly spaced stops. The codes are those of pictures.py.
const [TOP, NO_DATA, NOT_FINITE] = [252, 253, 254];
const VALUES = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const SIGNED = [[20, 70, 150], [105, 165, 210], [250, 250, 250], [235, 135, 100], [160, 20, 35]];
const WITHIN = [[250, 250, 250], [130, 190, 165]];
const OVER = [[253, 200, 110], [225, 70, 45], [105, 0, 30]];

function blend(stops, share) {
  const place = share * (stops.length - 1);
  const n = Math.min(Math.floor(place), stops.length - 2);
  return stops[n].map((channel, c) => channel + (stops[n + 1][c] - channel) * (place - n));
}
const PALETTES = {
  values: (share) => blend(VALUES, share),
  signed: (share) => blend(SIGNED, share),
  ratio: (share) => (share <= 0.5 ? blend(WITHIN, share * 2) : blend(OVER, share * 2 - 1)),
};
const MARKS = { [NO_DATA]: [200, 203, 208], [NOT_FINITE]: [226, 130, 205] };
const colourOf = (code, palette) => MARKS[code] ?? palette(code / TOP);

function raster(codes, [rows, columns], palette, box, flipped = false) {
  const image = new ImageData(columns, rows);
  codes.forEach((code, n) => {
    const row = flipped ? Math.floor(n / columns) : rows - 1 - Math.floor(n / columns);
    image.data.set([...colourOf(code, palette), 255], 4 * (row * columns + (n % columns)));
  });
  const canvas = html("canvas", { width: columns, height: rows });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return svg("foreignObject", box, canvas);
}

// A few failing pixels in a fine raster are too small to notice, so they are drawn larger.
function specks(codes, [rows, columns], palette, x, y) {
  const failing = [...codes.keys()].filter((n) => codes[n] > TOP / 2 && codes[n] !== NO_DATA);
  if (Math.max(rows, columns) < 64 || failing.length > 100) return [];
  return failing.map((n) => {
    const place = { cx: x(((n % columns) + 0.5) / columns), cy: y((Math.floor(n / columns) + 0.5) / rows) };
    return svg("circle", { ...place, class: "speck", r: 2.5, fill: `rgb(${colourOf(codes[n], palette)})` });
  });
}

// Both ends of an axis, to a thousandth of its length.
function endLabels({ ends }) {
  const unit = 10 ** Math.floor(Math.log10(Math.abs(ends[1] - ends[0])) - 2) || 1;
  return ends.map((end) => (finite(end) ? short(Math.round(end / unit) * unit, digitsFor(Math.abs(end), unit)) : ""));
}

function imagePlot(picture, image, palette) {
  const [up, along] = picture.axes;
  const flipped = up.ends[0] > up.ends[1]; // such as depth, which falls as its index grows
  const [left, top, width] = [44, 4, 232];
  const height = width * Math.min(1.2, Math.max(0.45, up.cells / along.cells));
  const x = (share) => left + share * width;
  const y = (share) => top + (flipped ? share : 1 - share) * height;
  const box = { x: left, y: top, width, height };
  const codes = Uint8Array.from(atob(image.pixels), (character) => character.charCodeAt(0));
  const bar = { x: left, y: top + height + 22, width, height: 9 };
  const plot = svg("svg", { class: "plot", viewBox: `0 0 280 ${bar.y + 26}` });
  plot.append(raster(codes, picture.size, palette, box, flipped), svg("rect", { ...box, class: "frame" }));
  const mesh = picture.outlines.map(([y0, x0, y1, x1]) => `M${x(x0)},${y(y0)}H${x(x1)}V${y(y1)}H${x(x0)}Z`);
  plot.append(svg("path", { class: "mesh", d: mesh.join("") }));
  if (palette === PALETTES.ratio) plot.append(...specks(codes, picture.size, palette, x, y));
  if (picture.differs) plot.append(svg("circle", { class: "ring", cx: x(along.mark), cy: y(up.mark), r: 7 }));
  const [start, end] = flipped ? [10, 0] : [0, 10];
  const [heights, widths] = picture.axes.map(endLabels);
  const beside = (baseline, text) => label(left - 4, baseline, text, "end");
  plot.append(beside(y(0) + start, heights[0]), beside(y(1) + end, heights[1]), beside(y(0.5) + 4, up.label));
  const spread = (baseline, texts) =>
    texts.map((text, n) => label(x(n / 2), baseline, text, ["start", "middle", "end"][n]));
  plot.append(...spread(top + height + 13, [widths[0], along.label, widths[1]]));
  const [low, high] = image.ends;
  const digits = digitsFor(Math.max(-low, high), high - low || Infinity);
  const [below, above] = image.clipped ? ["\u2264 ", "\u2265 "] : ["", ""];
  const middle = codes.includes(NOT_FINITE) ? "pink: not finite" : palette === PALETTES.ratio ? "bound" : "";
  plot.append(raster(Array.from({ length: TOP + 1 }, (_, code) => code), [1, TOP + 1], palette, bar));
  plot.append(...spread(bar.y + 22, [below + short(low, digits), middle, above + short(high, digits)]));
  return plot;
}
