// The top of the page: how the run went, what broke and what to do.

const OPEN_CAUSES = 6;
const MOST_LINKS = 12;

/** @param {string[]} ids */
function nodeLinks(ids) {
  const more = ids.length - MOST_LINKS;
  const links = ids.slice(0, MOST_LINKS).flatMap((id, index) => [index ? ', ' : '', nodeLink(id)]);
  return [...links, more > 0 && ` and ${more} more`];
}

/** @param {string} node @param {Signal} signal @param {string} [source] */
function signalView(node, signal, source) {
  const citations = signal.evidence.map(({ event, attempt, text }) =>
    el('li', {}, el('a', { href: address({ node, attempt, event }) }, `event ${event}`), ' ', prose(text)),
  );
  return el(
    'div.signal',
    {},
    el('p', {}, el('span.mode', {}, signal.code), ' ', el('b', {}, signal.name), source && ` (${source})`),
    el('ul', {}, citations),
  );
}

/** @param {Verdict} verdict */
function hintView({ error, attribution, repair_hint }) {
  const hints = [error?.hint ?? attribution?.primary?.hint, repair_hint].filter((hint) => hint !== undefined);
  if (!error || !hints.length) return null;
  return el(
    'div.hint',
    {},
    el('b', {}, 'What to do'),
    hints.map((hint) => el('p', {}, prose(hint))),
  );
}

/** @param {Cause} cause */
function causeView(cause) {
  const primary = cause.attribution?.primary;
  return el(
    'article.card.cause',
    { 'data-key': cause.id },
    el(
      'h3',
      {},
      nodeLink(cause.id),
      cause.error && el('span.code', {}, cause.error.code),
      cause.allow_failure && el('span.badge', {}, 'allowed to fail'),
    ),
    cause.command && el('p', {}, el('code', {}, cause.command)),
    cause.broke && el('p', {}, 'It broke ', nodeLinks(cause.broke)),
    cause.error && el('p.message', {}, prose(cause.error.message)),
    block(cause.evidence.replace(/^\| ?/gm, '').trimEnd()),
    primary && signalView(cause.id, primary),
    hintView(cause),
  );
}

/** @param {Run} run */
function causesView({ causes, root_causes, counted_causes }) {
  if (!causes.length) return [];
  const cards = causes.map(causeView);
  const unexplained = root_causes.length - causes.length;
  const allowed = root_causes.length - counted_causes;
  const title = [
    counted_causes && counted(counted_causes, 'root cause'),
    allowed && counted(allowed, 'allowed failure'),
  ];
  return [
    el('h2', {}, title.filter(Boolean).join(', and ')),
    el('div.causes', {}, cards.slice(0, OPEN_CAUSES)),
    cards.length > OPEN_CAUSES &&
      el(
        'details.more',
        {},
        el('summary', {}, `${root_causes.length - OPEN_CAUSES} more`),
        el('div.causes', {}, cards.slice(OPEN_CAUSES)),
        unexplained > 0 && el('p.quiet', {}, `The other ${unexplained} are in the timeline, under Failed.`),
      ),
  ];
}

/** @param {Run} run */
function headingView(run) {
  const counts = ['failed', 'waiting', 'cancelled', 'skipped', 'passed', 'running', 'pending']
    .map((status) => ({ status, count: run.counts[status] }))
    .filter(({ count }) => count);
  return [
    el('h1', {}, el('span', {}, run.name || run.run), badge(run.status)),
    el(
      'p.quiet',
      {},
      dotted(
        moment(run.started_ms),
        duration(run.status === 'running' ? run.span_ms : run.duration_ms),
        spending(run.usage),
      ),
    ),
    el(
      'div.shares',
      {},
      counts.map(({ status, count }) => el(`i.${status}`, { style: `flex:${count}` })),
    ),
    el(
      'p.counts',
      {},
      counts.map(({ status, count }) =>
        el(`span.${status}`, {}, el('b', {}, count.toLocaleString('en')), ` ${status}`),
      ),
    ),
    run.message && el('p.notice', {}, prose(run.message)),
  ];
}

/** @param {Run} run */
function showSummary(run) {
  document.title = `${run.name || run.run} ${run.status} · fleetrun`;
  render(byId('heading'), headingView(run));
  render(byId('causes'), causesView(run));
  render(
    byId('files'),
    el('p', {}, 'fleetrun run ', el('code', {}, run.run)),
    run.status !== 'running' && el('p', {}, 'Archive ', el('code', {}, run.archive)),
    run.status !== 'running' && run.patch && el('p', {}, 'Patch ', el('code', {}, run.patch)),
  );
}
