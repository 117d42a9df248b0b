// The page of `dsc ir --report`. frontend/pages/ir.h describes its data. Users' text only ever goes into textContent.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const blockMenu = document.getElementById("block");
const passMenu = document.getElementById("pass");
const files = data.files.map(file => ({...file, lines: file.text.split(/\r\n|[\r\n\x85\u2028\u2029]/)}));

// What is on show. Each line, op and kernel has its `element`. A `place` is "file:line", with the file's index.
let block, lines, ops, kernels;
let picked = null; // {line}, {op} or {kernel}

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

function fill(pane, hint, elements) {
  document.querySelector(`#${pane} .hint`).textContent = hint;
  const all = new DocumentFragment();
  for (const element of elements) all.append(element);
  const rows = document.querySelector(`#${pane} .rows`);
  rows.replaceChildren(all);
  rows.scrollTo(0, 0);
}

function link(element, choice) {
  element.classList.add("linked");
  element.tabIndex = 0;
  element.onclick = () => pick(choice);
  element.onkeydown = event => event.key === "Enter" && pick(choice);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

const ranges = numbers => [...groupBy([...numbers.entries()], ([i, number]) => number - i).values()]
  .map(run => run[0][1] + (run.length > 1 ? `-${run.at(-1)[1]}` : "")).join(", ");

function scaled(value, base, units) {
  let unit = 0;
  for (; value >= 999.5 && unit + 1 < units.length; unit++) value /= base;
  return `${Number(value.toPrecision(3))}${units[unit]}`;
}

const title = kernel => `kernel ${kernel.id} ${kernel.name}`;
const flopsText = flops => (flops ? scaled(flops, 1000, ["", " k", " M", " G", " T", " P"]) : "");
const bytesText = bytes => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB"]);
const timeText = seconds => scaled(seconds * 1e6, 1000, [" us", " ms", " s"]);

function placeText(place) {
  const [file, line] = place.split(":");
  return `${files[file].name}:${line}`;
}

// Reading the data

function expand(runs) {
  const result = [];
  for (let i = 0; i < runs.length; i += 2)
    for (let k = 0; k < runs[i + 1]; k++) result.push(data.lines[runs[i] + k]);
  return result;
}

function listingAfter(pass) {
  while (!block.listings[pass]) pass--;
  return block.listings[pass];
}

function readListing(runs) {
  let heading = "", group = -1, isInside = false;
  const rows = [];
  for (const line of expand(runs)) {
    const [kind, key, text, ...note] = line.split("\t");
    if (kind === "heading") heading = key;
    if (kind === "{") group++;
    if (kind === "{" || kind === "}") isInside = kind === "{";
    if (kind === "heading" || kind === "}") continue;
    const row = {line, kind, key, text, heading, note: note.join(" "), group: isInside ? group : -1};
    if (kind === "op") row.name = text.slice(0, text.indexOf(" "));
    row.places = kind === "op" && key ? [key] : [];
    rows.push(row);
  }
  return rows;
}

const lastGraph = () => listingAfter(data.last_graph_pass);

function readKernels() {
  const groups = groupBy(readListing(lastGraph()).filter(row => row.kind === "op"), row => row.group);
  kernels = block.kernels.map((kernel, i) => {
    const own = groups.get(i);
    return {...kernel, heading: own[0].heading, ops: own, places: [...new Set(own.flatMap(op => op.places))]};
  });
}

// An earlier op is followed to its kernel by its name. One that a later pass replaced has only its line to go by.
function findKernels(rows, isLastGraph) {
  const identity = op => `${op.name} ${op.key}`, origin = op => `${op.heading} ${op.key}`;
  const last = readListing(lastGraph()).filter(row => row.kind === "op");
  const byName = new Map(last.filter(op => !/^%\d/.test(op.name)).map(op => [identity(op), op]));
  const byOrigin = new Map([...groupBy(last, origin)].map(([key, found]) => [key, kernelsOf(found)]));
  const byLaunch = new Map(kernels.map(kernel => [String(kernel.launch), kernel]));
  for (const row of rows) {
    const launched = row.kind === "instruction" && byLaunch.get(row.key);
    const survivor = isLastGraph ? row : row.kind === "op" && byName.get(identity(row));
    row.isByLine = row.kind === "op" && !survivor;
    row.kernels = launched ? [launched] : survivor ? kernelsOf([survivor]) : (row.isByLine && byOrigin.get(origin(row))) || [];
    if (launched) row.places = launched.places;
  }
  for (const [opening, ...members] of groupBy(rows.filter(row => row.group >= 0), row => row.group).values()) {
    opening.kernels = members.find(op => !op.isByLine && op.kernels.length)?.kernels ?? [];
    opening.places = [...new Set(members.flatMap(op => op.places))];
  }
}

const kernelsOf = lastOps => [...new Set(lastOps.filter(op => op.group >= 0).map(op => kernels[op.group]))];

// The source

const isBlank = line => /^\s*(#|$)/.test(line);
const indentOf = line => line.search(/\S/);

// The index of the first line of the block's definition that holds a line, or else of its section of the spec.
function excerptStart(text, index) {
  const outer = [index];
  for (let i = index - 1; i >= 0; i--)
    if (!isBlank(text[i]) && indentOf(text[i]) < indentOf(text[outer[0]])) outer.unshift(i);
  return outer.length > 1 && /^\W*blocks\b/.test(text[outer[0]]) ? outer[1] : outer[0];
}

function excerptEnd(text, start) {
  let end = start + 1;
  for (let i = end; i < text.length && (isBlank(text[i]) || indentOf(text[i]) > indentOf(text[start])); i++)
    if (!isBlank(text[i])) end = i + 1;
  return end;
}

function drawLine(file, index, margin, isUsed) {
  const place = `${file}:${index + 1}`, text = files[file].lines[index].replace(new RegExp(`^ {0,${margin}}`), "");
  const line = {place, count: make("span", "count")}, code = make("span", "text", text.trimStart());
  code.style.marginLeft = `${Math.max(indentOf(text), 0) / 2}ch`;
  line.element = make("div", "line", make("span", "number", index + 1), code, line.count);
  if (!isUsed) return line.element;
  link(line.element, {line});
  lines.push(line);
  return line.element;
}

function drawExcerpt({file, start, used}) {
  const text = files[file].lines, margin = Math.max(indentOf(text[start]), 0);
  const end = Math.max(excerptEnd(text, start), ...[...used].map(index => index + 1));
  const drawn = [];
  for (let i = start; i < end; i++) drawn.push(drawLine(file, i, margin, used.has(i)));
  const body = text.slice(start, Math.min(...used) + 1).findIndex(line => /^\s*body:/.test(line));
  if (body > 3) {
    const keys = drawn.splice(1, body - 1);
    drawn.splice(1, 0, make("details", "", make("summary", "", `${keys.length} lines before the body`), ...keys));
  }
  return make("div", "", make("h3", "", files[file].name), ...drawn);
}

function drawSource() {
  const places = new Set(block.listings.filter(Boolean).flatMap(readListing).flatMap(row => row.places));
  const excerpts = new Map();
  for (const place of places) {
    const [file, number] = place.split(":").map(Number), start = excerptStart(files[file].lines, number - 1);
    const key = `${file}:${start}`;
    if (!excerpts.has(key)) excerpts.set(key, {file, start, used: new Set()});
    excerpts.get(key).used.add(number - 1);
  }
  // The user's own definitions come first, and then those with the most lines in this block.
  const isOwn = ({file, start}) => !files[file].is_shipped && indentOf(files[file].lines[start]) > 0;
  const ordered = [...excerpts.values()].sort((a, b) => isOwn(b) - isOwn(a) || b.used.size - a.used.size);
  lines = [];
  fill("source", ordered.length ? "On the right is how many ops each line has after this pass."
                                : "dsc builds these ops itself, so they have no line.", ordered.map(drawExcerpt));
}

// The IR

function drawOp(row) {
  if (row.kind === "gap") return make("div", "op gap", `... ${plural(Number(row.key), "other instruction")}`);
  if (row.kind === "{") return make("div", "op group", row.kernels.length ? title(row.kernels[0]) : "kernel");
  const parts = row.text.match(row.kind === "op" ? /^(\S+ = )(\S+)(.*)( : .*)$/s : /^()(\S+)(.*)()$/s);
  const element = make("div", row.group < 0 ? "op" : "op inside", parts[1], make("b", "", parts[2]), parts[3],
                       make("span", "type", parts[4]));
  if (/launch$/.test(parts[2]) && row.kernels.length) element.append(make("span", "type", `  # ${title(row.kernels[0])}`));
  for (const note of row.note.split("\n").filter(Boolean)) element.append(make("div", "note", `# ${note}`));
  return element;
}

function drawIr() {
  const pass = passMenu.selectedIndex, listing = listingAfter(pass), rows = readListing(listing);
  const isProgram = pass > data.last_graph_pass, isComparable = pass > 0 && pass !== data.last_graph_pass + 1;
  const before = new Set(isComparable ? readListing(listingAfter(pass - 1)).map(row => row.text) : []);
  findKernels(rows, listing === lastGraph());
  for (const row of rows) {
    row.element = drawOp(row);
    if (isComparable && row.text && !before.has(row.text)) row.element.classList.add("changed");
    if (row.kind !== "gap") link(row.element, {op: row});
  }
  ops = rows.filter(row => row.kind !== "gap");
  const sections = [...groupBy(rows, row => row.heading)].map(([heading, members]) => {
    const section = make("div", "", make("h3", "", heading));
    for (const row of members) section.append(row.element);
    return section;
  });
  const subject = isProgram ? `These are the block's instructions on pipeline rank ${block.rank}.`
                            : `%.x is short for %${block.scope}.x.`;
  const {name, summary} = data.passes[pass];
  fill("ir", `${name} ${summary}. ${subject}${isComparable ? " Green marks what the pass changed." : ""}`, sections);
  const counts = groupBy((isProgram ? readListing(lastGraph()) : ops).filter(op => op.kind === "op").flatMap(op => op.places), place => place);
  for (const line of lines) line.count.textContent = counts.get(line.place)?.length ?? "";
}

// The kernels

function drawKernels() {
  const longest = kernels.reduce((most, kernel) => Math.max(most, kernel.seconds), 0);
  const sections = [...groupBy(kernels, kernel => kernel.heading)].map(([heading, members]) => {
    const total = members.reduce((sum, kernel) => sum + kernel.seconds, 0);
    const section = make("div", "", make("h3", "", `${heading}: ${plural(members.length, "kernel")}, ${timeText(total)} modelled`));
    for (const kernel of members) {
      const time = make("span", "time", timeText(kernel.seconds));
      time.style.setProperty("--share", `${100 * kernel.seconds / longest}%`);
      const name = [...kernel.name.split(/(?=_)/).flatMap(word => [make("wbr"), word]), kernel.other_ops ? "*" : ""];
      const cells = [[kernel.id], name, [flopsText(kernel.flops)], [bytesText(kernel.bytes)]];
      kernel.element = make("div", "kernel", ...cells.map(cell => make("span", "", ...cell)), time);
      link(kernel.element, {kernel});
      section.append(kernel.element);
    }
    return section;
  });
  const shared = kernels.some(kernel => kernel.other_ops) ? " * also runs other blocks' ops, and counts them." : "";
  fill("kernels", `Costs are of one launch, and no time was measured.${shared}`, sections);
}

function drawCode(kernel) {
  if (!kernel) return fill("code", "Click a kernel, or one of its ops.", []);
  const text = expand(data.sources[kernel.id]).join("\n");
  // A fused loop follows the headers that it includes. A template's shapes follow the prelude of all kernels.
  const prelude = Math.max(text.indexOf("} dsc_operands;"), kernel.is_fused ? text.lastIndexOf("\n#endif") + 1 : 0);
  const ownAt = text.indexOf("\n", prelude) + 1;
  const own = make("div", "", text.slice(ownAt));
  fill("code", title(kernel), [make("div", "prelude", text.slice(0, ownAt)), own]);
  own.parentElement.scrollTop = own.offsetTop;
}

// Clicking

function related({line, op, kernel}) {
  if (line) {
    return {places: [line.place], ops: ops.filter(row => row.kind !== "{" && row.places.includes(line.place)),
            kernels: kernels.filter(k => k.places.includes(line.place))};
  }
  if (op) return {places: op.places, ops: op.kind === "{" ? ops.filter(row => row.group === op.group) : [op], kernels: op.kernels};
  const own = ops.filter(row => row.kernels.includes(kernel)), named = own.filter(row => !row.isByLine);
  return {places: kernel.places, ops: named.length ? named : own, kernels: [kernel]};
}

function describe({line, op, kernel}, found) {
  const ids = found.kernels.length === 1 ? `kernel ${found.kernels[0].id}` : plural(found.kernels.length, "kernel");
  const origin = found.places.length === 1 ? placeText(found.places[0]) : plural(found.places.length, "line");
  const count = Number(line?.count.textContent);
  if (line) return `${placeText(line.place)} has ${plural(count, "op")} after this pass, and ends up in ${ids}.`;
  if (kernel) {
    const others = kernel.other_ops ? `, and ${kernel.other_ops} of other blocks` : "";
    return `Launch ${kernel.launch} of ${title(kernel)} runs ${plural(kernel.ops.length, "op")} from ${origin}${others}.`;
  }
  const fate = op.isByLine ? `A later pass replaces it, and its line ends up in ${ids}.`
                           : found.kernels.length ? `It runs in ${ids}.` : "It runs in no kernel.";
  if (op.kind !== "op") return found.kernels.length ? `This belongs to ${ids}, from ${origin}.` : "This belongs to none of the block's kernels.";
  return `${op.name} comes from ${origin}. ${fate}`;
}

function describeFolding() {
  if (block.equal_layers.length) return `It also stands for these equal layers: ${ranges(block.equal_layers)}.`;
  const isFolded = data.blocks.some(other => other.equal_layers.length);
  return isFolded && !block.is_in_layer ? "What it does for the folded layers alone is left out." : "";
}

// Scrolls only if none of the elements is in view. A sticky heading covers the pane's top.
function reveal(elements) {
  const pane = elements[0]?.closest(".rows"), covered = 24;
  if (!pane || elements.some(e => e.offsetTop >= pane.scrollTop + covered &&
                                  e.offsetTop + e.offsetHeight <= pane.scrollTop + pane.clientHeight)) return;
  pane.scrollTop = elements[0].offsetTop - pane.clientHeight / 4;
}

function showStatus(text) {
  const status = document.getElementById("status");
  status.title = status.textContent = text;
}

function pick(choice) {
  picked = choice;
  for (const element of document.querySelectorAll(".lit")) element.classList.remove("lit", "picked");
  const found = choice ? related(choice) : {places: [], ops: [], kernels: []};
  const chosen = choice && (choice.line ?? choice.op ?? choice.kernel).element;
  for (const items of [lines.filter(line => found.places.includes(line.place)), found.ops, found.kernels]) {
    const elements = items.map(item => item.element);
    for (const element of elements) element.classList.add("lit");
    reveal(elements);
  }
  chosen?.classList.add("lit", "picked");
  drawCode(found.kernels[0]);
  showStatus(choice ? describe(choice, found) : `Click a line, an op or a kernel of ${block.scope}. ${describeFolding()}`);
  const state = {block: block.scope, pass: data.passes[passMenu.selectedIndex].name};
  if (choice?.line) state.line = placeText(choice.line.place);
  if (choice?.kernel) state.kernel = choice.kernel.id;
  history.replaceState(null, "", `#${new URLSearchParams(state)}`);
}

function showPass() {
  drawIr();
  const same = picked?.op?.name && ops.find(op => op.name === picked.op.name && op.key === picked.op.key);
  pick(picked?.op ? (same ? {op: same} : null) : picked);
}

function showBlock() {
  block = data.blocks[blockMenu.selectedIndex];
  picked = null;
  data.passes.forEach(({name}, i) => (passMenu.options[i].text = block.listings[i] ? name : `${name} (no change)`));
  readKernels();
  drawSource();
  drawKernels();
  showPass();
}

// The address keeps what is on show, as in #block=layer1.moe&pass=fuse&kernel=12.
function showAddress() {
  const state = new URLSearchParams(location.hash.slice(1));
  const choose = (menu, index, fallback) => (menu.selectedIndex = index < 0 ? fallback : index);
  const holds = b => b.scope === state.get("block");
  const runs = b => b.kernels.some(kernel => String(kernel.id) === state.get("kernel"));
  choose(blockMenu, data.blocks.findIndex(state.has("block") ? holds : runs), data.first_block);
  choose(passMenu, data.passes.findIndex(pass => pass.name === state.get("pass")), data.first_pass);
  showBlock();
  const line = lines.find(l => placeText(l.place) === state.get("line"));
  const kernel = kernels.find(k => String(k.id) === state.get("kernel"));
  if (line || kernel) pick(line ? {line} : {kernel});
  const found = {block: block.scope === state.get("block"), line, kernel};
  const missing = Object.keys(found).find(key => state.has(key) && !found[key]);
  if (missing) showStatus(`The address names ${missing} ${state.get(missing)}, which is not here. This is ${block.scope}.`);
}

for (const {scope, equal_layers: equals} of data.blocks)
  blockMenu.add(new Option((scope || "(no scope)") + (equals.length ? ` and ${equals.length} like it` : "")));
for (const {name} of data.passes) passMenu.add(new Option(name));
document.getElementById("about").textContent = data.about;
blockMenu.onchange = showBlock;
passMenu.onchange = showPass;
window.onhashchange = showAddress;
document.onkeydown = event => event.key === "Escape" && pick(null);
showAddress();
