// Filters the stand-alone file in place, by the rules that listing.py applies for the served page.
function patternOf(word) {
  const edge = /[/.=]/.test(word) ? String.raw`(?!(?<=[\w-])[\w-])` : "";
  return new RegExp(edge + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") + edge);
}

function filterInPlace(form) {
  const findings = [...document.querySelectorAll("[data-text]")];
  const edits = [...document.querySelectorAll(".edit")];
  const selects = [...form.querySelectorAll("select")];
  const fields = [...selects, form.elements.q];
  const number = (value) => value.toLocaleString("en-US");

  function apply() {
    const typed = form.elements.q.value.toLowerCase().replaceAll("`", "");
    const words = typed.split(/\s+/).map((word) => word.replace(/^[(),.:;]+|[(),.:;]+$/g, ""));
    const patterns = words.map((word) => patternOf(word.replace(/^https:\/\/\w+\.googleapis\.com\/compute\/\w+\//, "")));
    const counts = new Map(selects.map((select) => [select, new Map()]));
    let matched = 0;
    for (const finding of findings) {
      const hasWords = patterns.every((pattern) => pattern.test(finding.dataset.text));
      const misses = selects.filter(({ name, value }) => value && finding.dataset[name] !== value);
      finding.hidden = !hasWords || misses.length > 0;
      matched += !finding.hidden;
      for (const [select, count] of counts) {
        const value = finding.dataset[select.name];
        if (hasWords && misses.every((miss) => miss === select)) count.set(value, (count.get(value) ?? 0) + 1);
      }
    }
    for (const edit of edits) {
      const left = edit.querySelectorAll("[data-text]:not([hidden])").length;
      const wereFew = edit.classList.contains("few");
      // Too few for a mass edit are shown as the cards that they are.
      const areFew = edit.classList.toggle("few", left < edit.dataset.fewest);
      if (areFew !== wereFew) edit.querySelector("details").open = areFew;
      edit.hidden = left === 0;
      // These lines count the whole edit.
      for (const line of edit.querySelectorAll(":scope > .writes")) line.hidden = !!edit.querySelector("[data-text][hidden]");
      edit.querySelector("h3").firstChild.nodeValue = `${number(left)} resources `;
    }
    for (const [select, count] of counts) {
      for (const option of [...select.options].slice(1)) {
        option.textContent = `${option.value} (${number(count.get(option.value) ?? 0)})`;
      }
    }
    document.getElementById("shown").textContent = `Showing ${number(matched)} of ${number(findings.length)}`;
    document.getElementById("no-match").hidden = matched > 0;
  }

  function fromAddress() {
    const query = new URLSearchParams(location.search);
    for (const field of fields) {
      const value = query.get(field.name) ?? "";
      if (field.options && ![...field.options].some((option) => option.value === value)) field.add(new Option("", value));
      field.value = value;
    }
    apply();
  }

  function toAddress() {
    apply();
    const address = new URL(location);
    address.search = new URLSearchParams(fields.filter(({ value }) => value).map(({ name, value }) => [name, value]));
    history.replaceState(null, "", address);
  }

  form.addEventListener("input", toAddress);
  form.addEventListener("submit", (event) => event.preventDefault());
  // The event comes before the fields are emptied.
  form.addEventListener("reset", () => setTimeout(toAddress));
  addEventListener("pageshow", fromAddress);
  addEventListener("popstate", fromAddress);
  form.hidden = false;
  fromAddress();
}

if (document.forms.filters && !document.body.dataset.edition) filterInPlace(document.forms.filters);
