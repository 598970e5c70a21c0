"use strict";
// Text reaches the page only through value and textContent, so markup in it stays text.

const PAUSE = 400; // milliseconds after the last key
const SHORT = 500; // characters of a text that is worth alternatives
const $ = (id) => document.getElementById(id);
let timer;
let latest = 0; // answers to earlier requests are dropped
let settings;

async function ask(path, fields) {
  const body = new FormData();
  const common = { source: $("source").value, target: $("target").value, api_key: $("key").value };
  for (const [name, value] of Object.entries({ ...common, ...fields })) body.append(name, value);
  const response = await fetch(path, { method: "POST", body }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

function tell(id, message, isError = false) {
  $(id).textContent = message;
  $(id).className = isError ? "error" : "";
}

function leftAlone(count) {
  if (!count) return "";
  return count === 1 ? "One sentence came back as it was." : `${count} sentences came back as they were.`;
}

function element(name, text) {
  return Object.assign(document.createElement(name), { textContent: text, dir: "auto" });
}

function show({ translatedText = "", alternatives = [] }) {
  $("translation").value = translatedText;
  $("translation").lang = $("target").value;
  $("alternatives").replaceChildren(...alternatives.map((text) => element("li", text)));
  $("others").hidden = !alternatives.length;
}

async function translateText() {
  const number = ++latest;
  const q = $("text").value;
  tell("status", q.trim() ? "Translating…" : "");
  try {
    const answer = q.trim() ? await ask("translate", { q, alternatives: q.length < SHORT ? 3 : 0 }) : {};
    if (number !== latest) return;
    show(answer);
    tell("status", leftAlone(answer.untranslated));
  } catch (error) {
    if (number !== latest) return;
    show({});
    tell("status", error.message, true);
  }
}

function translateSoon() {
  clearTimeout(timer);
  timer = setTimeout(translateText, PAUSE);
}

function swap() {
  [$("source").value, $("target").value] = [$("target").value, $("source").value];
  $("text").value = $("translation").value || $("text").value;
  show({});
  translateText();
}

function chooseLanguage(chosen, other) {
  if (other.value === chosen.value) other.value = [...other.options].find((o) => o.value !== chosen.value).value;
  translateText();
}

async function translateFile(event) {
  event.preventDefault();
  const [file] = $("file").files;
  const link = $("download");
  link.hidden = $("send").disabled = true;
  tell("file-status", "Translating…");
  try {
    if (file.size > settings.uploadLimit) throw new Error(`The limit is ${settings.uploadLimit / 1e6} MB.`);
    const answer = await ask("translate_file", { file, column: $("column-row").hidden ? "" : $("column").value });
    const response = await fetch(`download_file/${answer.translatedFileUrl.split("/").pop()}`);
    if (!response.ok) throw new Error((await response.json()).error);
    const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(await response.blob());
    Object.assign(link, { download: name, textContent: `Save ${name}`, hidden: false });
    tell("file-status", leftAlone(answer.untranslated));
  } catch (error) {
    tell("file-status", error.message, true);
  }
  $("send").disabled = false;
}

function showScores(scores, names) {
  for (const { direction, test, bleu, chrf } of scores) {
    const route = direction.split(">").map((code) => names[code] ?? code).join(" → ");
    const cells = [route, test, bleu.toFixed(1), chrf.toFixed(1)].map((text) => element("td", text));
    $("scores").tBodies[0].insertRow().append(...cells);
  }
  $("scores").hidden = !scores.length;
  $("no-scores").hidden = scores.length > 0;
}

async function start() {
  const get = async (path) => (await fetch(path)).json();
  const languages = await get("languages");
  settings = await get("frontend/settings");
  for (const side of ["source", "target"]) {
    $(side).append(...languages.map(({ code, name }) => new Option(name, code)));
    $(side).value = settings.language[side].code;
  }
  $("key-row").hidden = !settings.keyRequired;
  $("file").accept = settings.supportedFilesFormat.join(",");
  $("formats").textContent = `Formats: ${settings.supportedFilesFormat.join(" ")}.`;
  showScores(settings.scores, Object.fromEntries(languages.map(({ code, name }) => [code, name])));

  $("text").oninput = $("key").oninput = translateSoon;
  $("swap").onclick = swap;
  $("source").onchange = () => chooseLanguage($("source"), $("target"));
  $("target").onchange = () => chooseLanguage($("target"), $("source"));
  $("file").onchange = () => ($("column-row").hidden = !/\.[ct]sv$/i.test($("file").value));
  $("upload").onsubmit = translateFile;
  translateText();
}

start().catch(() => tell("status", "The server does not answer.", true));
