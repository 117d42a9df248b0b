// Clicks through the pages that ir.sh frames, and replaces the frames by the first failure, if there is one.
"use strict";

let checks = 0;
function check(holds, what) {
  if (!holds) throw new Error(what);
  checks++;
}

function open(id) {
  const page = document.getElementById(id).contentDocument;
  page.defaultView.onerror = message => (page.failure = message);
  const all = selector => [...page.querySelectorAll(selector)];
  return {
    page, all,
    text: selector => page.querySelector(selector).textContent,
    lit: pane => all(`#${pane} .lit`),
    choose(menu, name) {
      const select = page.getElementById(menu);
      select.selectedIndex = [...select.options].findIndex(option => option.text.split(" ")[0] === name);
      check(select.selectedIndex >= 0, `${name} is in the menu`);
      select.dispatchEvent(new Event("change"));
    },
  };
}

function isInView(element) {
  const box = element.getBoundingClientRect(), pane = element.closest(".rows").getBoundingClientRect();
  return box.width > 0 && box.top >= pane.top && box.bottom <= pane.bottom + 1;
}

function checkNamesStayText({page, all, text}) {
  check(page.title === 'IR of </script><!--"<b>.yaml' && text("h1") === page.title, "the title is the spec's name");
  check(text("#source").includes(`# </script><!--<script> "quotes" 'too' <img src=x`), "the comment is shown as written");
  check(text("#about").includes("<i>card"), "the cluster's name is shown as written");
  check(!all("img, i, h1 b, h3 b").length && page.scripts.length === 2, "no name became an element");
}

function checkOwnLine({all, text, lit, choose}) {
  const source = document.getElementById("source").contentDocument.body.textContent;
  const line = all("#source .line").find(element => element.textContent.includes("bent = tanh(up) * up"));
  line.click();
  const tanh = lit("ir").find(op => op.textContent.includes(" = tanh "));
  check(tanh && !lit("ir").some(op => op.textContent.includes(" = matmul ")), "a line lights its own ops alone");
  check(lit("kernels").length >= 2, "a line lights its kernels of the forward and the backward");
  tanh.click();
  check(lit("source").length === 1 && lit("source")[0] === line && lit("kernels").length === 1, "an op has a line and a kernel");
  const [kernel] = lit("kernels"), [id, name, , bytes, time] = [...kernel.children].map(cell => cell.textContent);
  const printed = source.split("// ==== ").find(part => part.startsWith(`kernel ${id} ${name}`));
  check(printed?.includes("<b>.yaml:7\n"), "--format source has that id and name, from that line");
  check(printed.includes(text("#code .rows")) && text("#code .rows").includes("tanh"), "the code is that of --format source");
  const planned = Number(printed.match(/planned: (\d+) bytes/)[1]);
  check(bytes === `${Number((planned / 1024).toPrecision(3))} KiB` && / us$/.test(time), `the costs, ${bytes} and ${time}`);
  check(/FLOPscounted.*Bytescounted.*Timemodelled/s.test(text(".columns")), "the costs are labelled");

  for (const pass of ["input", "simplify"]) {
    choose("pass", pass);
    check(lit("ir").length === 1 && lit("ir")[0].textContent.includes(" = tanh "), `the op stays picked after ${pass}`);
    check(lit("kernels")[0] === kernel && !all("#ir .group").length, `it has the same kernel after ${pass}`);
    check(text("#ir .rows").includes(" = cast ") === (pass === "simplify"), "quantize comes between the two");
  }
  kernel.click();
  choose("pass", "memory");
  check(lit("ir").some(row => row.textContent.startsWith("launch ")), "a kernel lights its launch in the program");
  choose("pass", "store-first");
}

function checkEveryDirection({all, text, lit}) {
  for (const kernel of all("#kernels .linked")) {
    kernel.click();
    const ops = lit("ir"), lines = lit("source"), id = kernel.firstChild.textContent;
    check(ops.length > 1 && ops.some(isInView) && lines.some(isInView), `kernel ${id} brings its ops and lines into view`);
    check(text("#code .hint").startsWith(`kernel ${id} `) && ops[0].textContent.startsWith(`kernel ${id} `), `kernel ${id} has one id`);
    for (const other of [ops.at(-1), lines[0]]) {
      other.click();
      check(lit("kernels").includes(kernel) && lit("kernels").some(isInView), `the way back to kernel ${id}`);
    }
  }
}

function checkLayout({page, all}) {
  const [source, ir, kernels] = all("section").map(pane => pane.getBoundingClientRect());
  check(source.right <= ir.left && ir.right <= kernels.left && source.top === kernels.top, "the panes are side by side");
  check(page.documentElement.scrollWidth <= 1366 && page.documentElement.scrollHeight <= 700, "the page fits a laptop");
}

function checkConfig(config) {
  check(config.text("#status").includes("layer1.moe"), "the address chooses the block");
  check(config.text("#ir .rows").includes("launch "), "the address chooses the pass");
  check(config.text("#source").includes("routed_out = combine(down)"), "a config.json shows the shipped block");
}

// A profile of another program may name a kernel that this page lacks, and a folded layer has no block of its own.
function checkUnknownAddress({page, text}) {
  for (const [key, value] of [["kernel", "99999"], ["block", "layer99.moe"]]) {
    page.defaultView.history.replaceState(null, "", `#${key}=${value}`);
    page.defaultView.onhashchange();
    check(text("#status").includes(`${key} ${value}, which is not here`), `the page says that it lacks ${key} ${value}`);
  }
}

function checkWholeLayer(page) {
  page.choose("pass", "store-first");
  for (const {text} of page.all("#block option").filter(option => option.text.startsWith("layer1."))) {
    page.choose("block", text.split(" ")[0]);
    checkEveryDirection(page);
  }
}

onload = () => {
  let verdict;
  try {
    const own = open("own"), config = open("config");
    for (const run of [checkNamesStayText, checkLayout, checkOwnLine, checkEveryDirection]) run(own);
    checkConfig(config);
    checkWholeLayer(config);
    checkUnknownAddress(own);
    check(!own.page.failure && !config.page.failure, own.page.failure ?? config.page.failure);
    verdict = `all ${checks} checks passed`;
  } catch (error) {
    verdict = `FAILED: ${error.stack}`;
  }
  document.body.textContent = `\n${verdict}\n`;
};
