// Keeps each element with an id and `data-live` up to date, by reading the page again.
// `data-live` is the seconds between looks. `data-source` names another address to read.

const liveParts = () => [...document.querySelectorAll("[data-live]")];
// As it was sent, so that a reader who opens a <details> has not made it out of date.
const sent = new Map(liveParts().map((part) => [part.id, part.innerHTML]));

function update(part, fresh) {
  if (sent.get(part.id) !== fresh.innerHTML) {
    sent.set(part.id, fresh.innerHTML);
    const focused = part.contains(document.activeElement) && document.activeElement.id;
    part.replaceChildren(...fresh.childNodes);
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
  }
  if (fresh.dataset.live) part.dataset.live = fresh.dataset.live;
  else delete part.dataset.live;
}

async function look() {
  const response = await fetch(liveParts()[0].dataset.source ?? location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of liveParts()) {
    const fresh = page.getElementById(part.id);
    if (!fresh) return location.assign(response.url);
    update(part, fresh);
  }
}

async function keepUpToDate() {
  const warning = document.getElementById("out-of-touch");
  while (liveParts().length) {
    const seconds = Math.min(...liveParts().map((part) => Number(part.dataset.live) || 2));
    await new Promise((resume) => setTimeout(resume, seconds * 1000));
    if (!document.hidden) warning.hidden = await look().then(() => true, () => false);
  }
}

// A button with `data-copy` copies the field of that id.
document.addEventListener("click", async ({ target }) => {
  const field = target.dataset?.copy && document.getElementById(target.dataset.copy);
  if (!field) return;
  field.select();
  await navigator.clipboard.writeText(field.value);
  target.textContent = "Copied";
});

keepUpToDate();
