// The panel for one node: why it failed, and each attempt's prompt, trace, diff and checks.

const SHORT_STEP = 400;

/** @param {string} title @param {boolean} open @param {Content} content @param {number} [event] */
function part(title, open, content, event) {
  if (!content) return null;
  return el(
    'details.part',
    { open, 'data-key': title, 'data-event': event },
    el('summary', {}, title),
    content,
  );
}

/** @param {string} diff */
function diffView(diff) {
  const lines = diff
    .trimEnd()
    .split('\n')
    .map((line) => {
      const isHeader = /^(diff |index |@@ |(---|\+\+\+) ("?[ab]\/|\/dev\/null))/.test(line);
      const kind = isHeader ? 'quiet' : ({ '+': 'added', '-': 'removed' }[line[0]] ?? '');
      return el(`span.${kind}`, {}, `${line}\n`);
    });
  return el('pre.diff', {}, lines);
}

/** @param {Step} step @param {Blame | null | undefined} blame */
function stepView({ event, kind, label, text = '', failed, left_out }, blame) {
  return [
    !!left_out && el('p.empty', {}, `${counted(left_out, 'step')} left out; the archive has them all`),
    el(
      'details.step',
      { 'data-event': event, open: kind !== 'call' && text.length < SHORT_STEP },
      el(
        'summary',
        {},
        el(failed ? 'b.failed' : 'b', {}, failed ? `${kind} (failed)` : kind),
        el('span.id', {}, label),
        blame?.step === event && el('span.badge.failed', { title: blame.reasons.join('; ') }, 'blamed'),
        el('span.event', {}, `event ${event}`),
      ),
      block(text),
    ),
  ];
}

/** @param {Tests} tests */
function testsView({ passed, failed, skipped, failing = [] }) {
  return [
    el('p.quiet', {}, dotted(`${passed} passed`, `${failed} failed`, skipped > 0 && `${skipped} skipped`)),
    block(failing.map((name) => `failing: ${name}`).join('\n')),
  ];
}

/** @param {Attempt} attempt @param {'baseline' | 'checks' | 'rechecks'} key */
function checksView(attempt, key) {
  return attempt[key]?.map(({ name, passed, message, output, broken_by, ...more }, index) =>
    el(
      'div.check',
      { 'data-event': attempt.events[key][index] },
      el('p', {}, mark(passed ? 'passed' : 'failed'), el('b', {}, name), ' ', prose(message ?? '')),
      broken_by && el('p', {}, 'Broken by ', nodeLink(broken_by)),
      more.owner && el('p', {}, 'This change broke it. It belongs to ', nodeLink(more.owner)),
      more.flaky && el('p', {}, el('b', {}, 'Flaky: '), 'it both passed and failed on the same tree.'),
      more.note && el('p', {}, el('b', {}, 'Note: '), prose(more.note)),
      !!more.files?.length &&
        el('p', {}, 'Its pass depended on edits to ', el('code', {}, more.files.join(', '))),
      more.tests && testsView(more.tests),
      block(output),
    ),
  );
}

/** @param {Attempt} attempt @param {boolean} isLatest @param {Blame | null | undefined} blame */
function attemptView(attempt, isLatest, blame) {
  const { index, error, steps, events, duration_ms } = attempt;
  const violations = attempt.violations?.map(({ clause, message }, i) =>
    el(
      'p.check',
      { 'data-event': events.violations[i] },
      mark('failed'),
      el('b', {}, clause),
      ' ',
      prose(message),
    ),
  );
  const took = duration_ms !== undefined && duration(duration_ms);
  return el(
    'details.card.attempt',
    { open: isLatest, 'data-key': `attempt ${index}`, 'data-attempt': index },
    el(
      'summary',
      {},
      mark(error ? 'failed' : !took ? 'running' : index ? 'passed' : 'baseline'),
      el('b', {}, index ? `Attempt ${index}` : 'Baseline'),
      el(
        'span.quiet',
        {},
        dotted(index > 0 && attempt.kind, attempt.agent, attempt.model, took, spending(attempt.usage)),
      ),
    ),
    attempt.note && el('p.quiet', {}, prose(attempt.note)),
    error && !isLatest && el('p.message', {}, el('span.code', {}, error.code), ' ', prose(error.message)),
    part('Prompt', false, block(attempt.prompt)),
    part('Checks before the work', !index, checksView(attempt, 'baseline')),
    part('Trace', true, steps?.length ? steps.flatMap((step) => stepView(step, blame)) : null),
    part('Output', !steps?.length, block(attempt.output), events.output),
    part('Standard error', !!error || !took, block(attempt.stderr)),
    part('Diff', true, attempt.diff && diffView(attempt.diff), events.diff),
    part('Broken rules', true, violations),
    part('Checks', true, checksView(attempt, 'checks')),
    part('Checks on landing', true, checksView(attempt, 'rechecks')),
  );
}

/** @param {Row[]} rows @param {number} place @param {Detail} detail */
function factsView(rows, place, { trials, changes, differs, unverified, tests }) {
  const { owner, needs } = rows[place];
  const outside = needs.filter((need) => rows[need].owner !== place);
  const users = rows.filter(
    (row, other) => other !== owner && row.owner === undefined && row.needs.includes(place),
  );
  const parts = rows.filter((row) => row.owner === place);
  /** @type {[string, Content][]} */
  const facts = [
    ['Part of', owner !== undefined && nodeLink(rows[owner].id)],
    ['Needs', outside.length > 0 && nodeLinks(outside.map((need) => rows[need].id))],
    ['Needed by', users.length > 0 && nodeLinks(users.map(({ id }) => id))],
    [
      'Score',
      trials &&
        dotted(
          `${trials.passed} of ${trials.scored} passed`,
          trials.pending > 0 && `${trials.pending} pending`,
        ),
    ],
    [
      trials ? 'Trials' : 'Reviewers',
      parts.length > 0 && parts.map(({ id, status }) => el('div', {}, mark(status), nodeLink(id))),
    ],
    [
      'Changes',
      !!changes?.files.length &&
        dotted(counted(changes.files.length, 'file'), changes.status?.replace('_', ' ')),
    ],
    ['Tests', tests],
    ['Replay', differs],
    ['Unverified', unverified && 'No check judged this work.'],
  ];
  return el(
    'dl',
    {},
    facts.filter(([, value]) => value).map(([name, value]) => [el('dt', {}, name), el('dd', {}, value)]),
  );
}

/** @param {Row[]} rows @param {number} place @param {Detail} detail */
function detailView(rows, place, detail) {
  const { id, status, note } = rows[place];
  const { error, attribution } = detail;
  const signals =
    attribution?.signals.map((signal) => signalView(id, signal, `attempt ${signal.evidence[0].attempt}`)) ??
    [];
  const opinions =
    attribution?.judge?.signals.map((signal) => signalView(id, signal, 'a model’s opinion')) ?? [];
  return [
    el('header', {}, el('h2.id', {}, id), badge(status), el('button.close', { 'aria-label': 'Close' }, '✕')),
    el(
      'div.body',
      { 'data-key': id },
      el(
        'div',
        {},
        error
          ? el('p.message', {}, el('span.code', {}, error.code), ' ', prose(error.message))
          : note && el('p', {}, prose(note)),
        attribution?.primary && signalView(id, attribution.primary),
        hintView(detail),
        factsView(rows, place, detail),
        block(detail.command),
        part(
          'All signals',
          false,
          signals.length + opinions.length > (attribution?.primary ? 1 : 0) && [...signals, ...opinions],
        ),
      ),
      detail.attempts.map((attempt, index) => attemptView(attempt, !index, attribution?.blame)),
    ),
  ];
}

/** Opens and marks the step that the address cites, or its attempt if that event has no place of its own. */
function revealCited() {
  const find = (/** @type {string} */ key) =>
    chosen(key) && byId('detail').querySelector(`[data-${key}="${Number(chosen(key))}"]`);
  const cited = find('event') || find('attempt');
  if (!cited) return;
  for (
    let around = cited.closest('details');
    around;
    around = around.parentElement?.closest('details') ?? null
  )
    around.open = true;
  cited.classList.add('cited');
  cited.scrollIntoView({ block: 'nearest' });
}
