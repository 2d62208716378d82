// Filters the stand-alone file in place, by the rules that listing.py applies for the served page.
"use strict";

const form = document.getElementById("filters");
const findings = [...document.querySelectorAll(".finding")];
const number = (value) => value.toLocaleString("en-US");

function applyFilters() {
  const chosen = [...form.querySelectorAll("select")].filter((select) => select.value);
  const words = form.elements.q.value.toLowerCase().split(/\s+/);
  let matched = 0;
  for (const finding of findings) {
    const matches =
      chosen.every((select) => finding.dataset[select.name] === select.value) &&
      words.every((word) => finding.dataset.text.includes(word));
    finding.hidden = !matches;
    matched += matches;
  }
  document.getElementById("shown").textContent = `Showing ${number(matched)} of ${number(findings.length)}`;
  document.getElementById("no-match").hidden = matched > 0;
}

form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
// The event comes before the fields are emptied.
form.addEventListener("reset", () => setTimeout(applyFilters));
// Browsers put earlier choices back into the form on reload, without an input event.
window.addEventListener("pageshow", applyFilters);
form.hidden = false;
