// A large file takes a while, so a form with `data-busy` says that it is working.
document.addEventListener("submit", ({ target, submitter }) => {
  if (!target.dataset.busy || !submitter) return;
  const label = submitter.textContent;
  submitter.textContent = target.dataset.busy;
  submitter.disabled = true;
  const restore = () => Object.assign(submitter, { textContent: label, disabled: false });
  addEventListener("pagehide", restore, { once: true });
});

// A value is an amount or a column, never both.
document.addEventListener("input", ({ target }) => {
  const other = { value: "value_column", value_column: "value" }[target.id];
  if (other) document.getElementById(other).value = "";
});
