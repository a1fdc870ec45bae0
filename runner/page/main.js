// Shows a run, and keeps the node's panel in step with the address.

const timeline = new Timeline();
const graph = new Graph();
const panel = byId('detail');
/** Where the panel covers the page; as in style.css. */
const narrow = matchMedia('(max-width: 1099px)');
/** @type {Run | undefined} */
let shownRun;
/** What had the focus before the panel opened. @type {Element | null} */
let panelOpener = null;

/** @param {boolean} open */
function setPanel(open) {
  const closing = !open && !panel.hidden;
  if (open && panel.hidden) panelOpener = document.activeElement;
  // The page narrows beside the panel, which must not move what the reader was at.
  const anchor = panelOpener?.closest('section');
  const top = anchor?.getBoundingClientRect().top ?? 0;
  const toggled = panel.hidden === open;
  panel.hidden = !open;
  if (toggled) graph.arrange();
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
  byId('page').inert = open && narrow.matches;
  if (closing && panelOpener instanceof HTMLElement) panelOpener.focus({ preventScroll: true });
}

/** @param {boolean} moved whether the reader went there, as opposed to the data changing */
async function showChoice(moved) {
  const [run, hash, id] = [shownRun, location.hash, chosen('node')];
  const place = run?.rows.findIndex((row) => row.id === id) ?? -1;
  timeline.draw();
  if (moved) graph.reveal(id);
  if (!run || place < 0) return setPanel(false);
  const detail = await detailSource(run, place);
  if (hash !== location.hash) return;
  const cited = moved ? null : panel.querySelector('.cited');
  render(panel, detailView(run.rows, place, detail));
  cited?.classList.add('cited');
  setPanel(true);
  if (!moved) return;
  panel.focus({ preventScroll: true });
  panel.scrollTop = 0;
  revealCited();
}

/** @param {Run} run */
async function showRun(run) {
  const isNew = run.run !== shownRun?.run;
  shownRun = run;
  byId('run').hidden = false;
  showSummary(run);
  showStatistics(run);
  graph.show(run);
  timeline.show(run);
  if (isNew) graph.reveal(run.causes[0]?.id);
  await showChoice(isNew);
}

/** An empty fragment would scroll the page to its top, were it set the usual way. */
function closePanel() {
  history.pushState(null, '', address({}));
  showChoice(true);
}

const embedded = document.getElementById('run-data')?.textContent;
const detailSource = embedded ? embeddedDetails() : new Dashboard(showRun).details;
if (embedded) showRun(JSON.parse(embedded));

addEventListener('hashchange', () => showChoice(true).catch((error) => notify(error.message)));
addEventListener('resize', () => timeline.draw());
addEventListener('keydown', ({ key }) => key === 'Escape' && !panel.hidden && closePanel());
panel.addEventListener(
  'click',
  ({ target }) => target instanceof Element && target.matches('.close') && closePanel(),
);
narrow.addEventListener('change', () => setPanel(!panel.hidden));
