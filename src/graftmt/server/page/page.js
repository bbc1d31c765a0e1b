// All text goes into the page as text nodes, and never as markup.

const $ = (selector, root = document) => root.querySelector(selector);
const PAUSE = 250; // Milliseconds after the last key.
let languages = [], models = [], timer;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function shape(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

async function post(path, fields = {}) {
  const response = await fetch(path, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...fields, api_key: $("#key").value }),
  });
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

function offer(select, choices, fallback = 0) {
  const chosen = select.value;
  select.replaceChildren(...choices.map(([value, label]) => new Option(label, value)));
  const place = choices.findIndex(([value]) => value === chosen);
  select.selectedIndex = place >= 0 ? place : Math.min(fallback, choices.length - 1);
}

function curve(points) {
  const [left, right, top, bottom] = [40, 340, 10, 90];
  const scores = points.map(([, score]) => score), last = points.at(-1)[0];
  const low = Math.min(...scores), high = Math.max(...scores);
  const placed = points.map(([step, score]) => [
    left + (right - left) * step / last,
    bottom - 5 - (bottom - top - 5) * (score - low) / (high - low || 1),
  ]);
  const label = (x, y, text) => shape("text", { x, y, "text-anchor": "end" }, text);
  return shape("svg", { viewBox: "0 0 350 110", role: "img", "aria-label": "Dev score by step" },
    shape("path", { d: `M${left} ${top}V${bottom}H${right}` }),
    shape("polyline", { points: placed.join(" ") }),
    ...placed.map(([cx, cy]) => shape("circle", { cx, cy, r: 2.5 })),
    label(left - 5, top + 4, high.toFixed(1)),
    label(left - 5, bottom - 1, low.toFixed(1)),
    label(right, bottom + 15, `dev score, to step ${last.toLocaleString("en")}`));
}

function retention(report) {
  const row = (cell, texts) => element("tr", ...texts.map(text => element(cell, text)));
  const rows = report.directions.map(({ direction, status, checks, before, after }) => {
    const drift = checks.length ? Math.max(...checks.map(check => check.drift)).toFixed(2) : "";
    const bleu = [before, after].filter(Boolean).map(scores => scores.bleu.toFixed(1)).join(" → ");
    const made = row("td", [direction, status, drift, bleu]);
    made.classList.toggle("damaged", status === "damaged");
    return made;
  });
  if (report.others_frozen) rows.push(row("td", [`${report.others_frozen} others`, "frozen", "", ""]));
  return element("table", row("th", ["Direction", "Status", "Worst drift", "BLEU"]), ...rows);
}

function describe(pane) {
  const model = models.find(({ name }) => name === $(".model", pane).value);
  const parts = [];
  if (model?.report) parts.push(element("h2", "Retention"), retention(model.report));
  if (model) {
    const events = model.history.map(event =>
      element("li", event.text, event.curve.length > 1 ? curve(event.curve) : ""));
    parts.push(element("h2", "History"), element("ol", ...events));
  }
  $(".about", pane).replaceChildren(...parts);
}

async function translate(pane) {
  const output = $(".translation", pane), q = $("#text").value, turn = pane.turn = Symbol();
  const fields = { q, source: $("#source").value, target: $("#target").value };
  let reply = { translatedText: "" }, failure;
  output.ariaBusy = true;
  try {
    if (q.trim()) reply = await post("translate", { ...fields, model: $(".model", pane).value });
  } catch (error) {
    failure = error.message;
  }
  if (turn !== pane.turn) return; // A later request has overtaken this one.
  output.ariaBusy = false;
  output.textContent = failure ?? reply.translatedText;
  output.classList.toggle("error", Boolean(failure));
  $(".pivot", pane).hidden = !reply.pivotText;
  $(".pivot span", pane).textContent = reply.pivotText ?? "";
  $(".review", pane).hidden = !reply.needsReview;
}

const shown = () => [...$("#panes").children].filter(pane => !pane.hidden);

function refresh() {
  const named = code => [code, languages.find(each => each.code === code).name];
  offer($("#source"), languages.filter(each => each.targets.length).map(each => named(each.code)));
  const source = $("#source").value;
  offer($("#target"), languages.find(each => each.code === source).targets.map(named));
  const able = models.filter(model => model.targets[source]?.includes($("#target").value));
  const choices = able.length ? able.map(({ name }) => [name, name]) : [["", "Two in turn"]];
  $("#compare-field").hidden = able.length < 2;
  [...$("#panes").children].forEach((pane, place) => {
    const hidden = place > 0 && (!$("#compare").checked || able.length < 2);
    if (pane.hidden && !hidden) $(".model", pane).replaceChildren(); // It opens on another model.
    pane.hidden = hidden;
    offer($(".model", pane), choices, place);
    describe(pane);
  });
  shown().forEach(translate);
}

async function start() {
  try {
    languages = await (await fetch("languages")).json();
    models = await post("models");
    $("#problem").textContent = "";
  } catch (error) {
    $("#problem").textContent = error.message;
    $("#key-field").hidden = !error.message.includes("api_key");
  }
  if (languages.length) refresh();
}

for (const hidden of [false, true]) {
  const pane = $("#pane").content.firstElementChild.cloneNode(true);
  pane.hidden = hidden;
  $("#panes").append(pane);
}
$("main").addEventListener("change", ({ target }) => target.id === "text" || refresh());
$("#key").addEventListener("change", start);
$("#text").addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(() => shown().forEach(translate), PAUSE);
});
start();
