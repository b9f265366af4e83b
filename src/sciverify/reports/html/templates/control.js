// What another tolerance would do. `field.needs` is the least absolute term that passes at each step of rtol.
function passesAt(field, { steps }, { rtol, term, amount }) {
  return (field.needs[rtol] ?? 0) <= (term === "stol" ? steps[amount] * field.scale : ATOLS[amount]);
}

const ATOLS = [0];
for (let decade = -30; decade <= 20; decade++) ATOLS.push(Number(`1e${decade}`), Number(`3e${decade}`));
const amountsOf = (control, term) => (term === "stol" ? control.steps : ATOLS);
const toml = (value) => (value ? value.toExponential().replace("e+", "e") : "0.0");

// Times and grids get another tolerance only if they fail.
const isChosen = (field, scope) => field.pattern && (!field.passed || (scope === "all" && field.value));

function rubricLines(control, setting, fields) {
  const amount = amountsOf(control, setting.term)[setting.amount];
  const terms = { rtol: toml(control.steps[setting.rtol]), ...control.resets, [setting.term]: toml(amount) };
  const rules = [false, true].flatMap((allowNan) => {
    const patterns = fields.filter((field) => field.allowNan === allowNan).map((field) => field.pattern);
    if (!patterns.length) return [];
    const match = patterns.length > 4 ? `[\n  ${patterns.join(",\n  ")},\n]` : `[${patterns.join(", ")}]`;
    const keys = Object.entries({ match, ...terms, ...(allowNan ? { allow_nan: true } : {}) });
    return ["[[rule]]\n" + keys.map(([key, value]) => `${key} = ${value}\n`).join("")];
  });
  return control.head + [...rules, control.tail].filter(Boolean).join("\n");
}

// The tone and the words for one row. A field that gets no new rule keeps its verdict.
function prospect(field, control, setting) {
  if (field.obstacle) return ["fail", `cannot pass: ${field.obstacle.replace("_", " ")}`];
  if (!isChosen(field, setting.scope)) return field.passed ? ["", "unchanged"] : ["fail", "fails: edit its own rule"];
  return passesAt(field, control, setting) ? ["pass", "would pass"] : ["fail", "would fail"];
}

function connectControl(root, control) {
  const form = root.querySelector(".control");
  const { rtol, term, amount, scope, tightest, verdict, rtolValue, amountValue } = form.elements;
  const cells = root.querySelectorAll(".trial");
  const read = () => ({ rtol: +rtol.value, term: term.value, amount: +amount.value, scope: scope.value });
  const chosen = () => control.fields.filter((field) => isChosen(field, scope.value));
  const stepOf = (values, wanted) => Math.max(0, values.findLastIndex((value) => value <= wanted));

  function update() {
    const setting = read();
    const prospects = control.fields.map((field) => prospect(field, control, setting));
    prospects.forEach(([tone, text], n) => cells[n].replaceChildren(html("span", { class: `badge ${tone}` }, text)));
    const failing = prospects.filter(([tone]) => tone === "fail").length;
    const passes = !failing && !control.otherFailures;
    const causes = [
      failing && `${failing} of the fields below would not pass`,
      control.otherFailures && `${control.otherFailures} other failure${control.otherFailures > 1 ? "s" : ""} would remain`,
    ];
    verdict.className = passes ? "pass" : "fail";
    verdict.value = passes ? "The run would pass." : `The run would fail: ${causes.filter(Boolean).join(", and ")}.`;
    rtolValue.value = toml(control.steps[setting.rtol]);
    amountValue.value = toml(amountsOf(control, setting.term)[setting.amount]);
    form.querySelector(".offer").hidden = tightest.disabled = !chosen().length;
    form.querySelector("pre").textContent = chosen().length ? rubricLines(control, setting, chosen()) : "";
  }

  function startTerm() {
    const amounts = amountsOf(control, term.value);
    amount.max = amounts.length - 1;
    amount.value = stepOf(amounts, term.value === "stol" ? control.steps[rtol.value] : 1e-12);
  }

  // The least rtol and stol, taken alike; or the least atol that goes with the present rtol.
  function findTightest() {
    const settings = amountsOf(control, term.value).map((_, step) => ({
      ...read(),
      amount: step,
      ...(term.value === "stol" ? { rtol: step } : {}),
    }));
    const fields = chosen();
    const best = settings.find((setting) => fields.every((field) => passesAt(field, control, setting))) ?? settings.at(-1);
    [rtol.value, amount.value] = [best.rtol, best.amount];
    update();
  }

  rtol.max = control.steps.length - 1;
  rtol.value = stepOf(control.steps, control.rtol);
  scope.value = control.fields.every((field) => field.passed) ? "all" : "failing";
  startTerm();
  term.addEventListener("input", startTerm);
  form.addEventListener("input", update);
  tightest.addEventListener("click", findTightest);
  update();
}
