// The distribution of failure modes, and the estimates of studies.

/** @param {string} kind @param {number} share @param {number} largest @param {string} label */
function shareBar(kind, share, largest, label) {
  const bar = el(`i.${kind}`, { style: `width:${percent((share / largest) * 0.6)}` });
  return el('td', {}, el('div.share', {}, share > 0 && bar, label));
}

/** @param {Run} run */
function modesView({ modes, mast }) {
  const total = Object.values(modes).reduce((sum, count) => sum + count, 0);
  if (!total) return [];
  const largest = Math.max(...mast.flatMap(({ code, share }) => [share / 100, (modes[code] ?? 0) / total]));
  const rows = mast.map(({ code, name, definition, share }) => {
    const count = modes[code] ?? 0;
    return el(
      count ? 'tr' : 'tr.quiet',
      {},
      el('th', { scope: 'row', title: definition }, el('span.mode', {}, code), ' ', name),
      shareBar(
        'failed',
        count / total,
        largest,
        count ? `${Math.round((100 * count) / total)}% (${count})` : '',
      ),
      shareBar('baseline', share / 100, largest, `${share.toFixed(1)}%`),
    );
  });
  return [
    el('h2', {}, 'Failure modes'),
    table(['Mode', 'This run', 'MAST'], rows),
    el(
      'p.quiet',
      {},
      `The main modes of ${counted(total, 'classified failure')}, beside the shares in Cemri et al., ` +
        '“Why Do Multi-Agent LLM Systems Fail?”',
    ),
  ];
}

/** @param {string[]} headings @param {Element[]} rows */
function table(headings, rows) {
  const head = el(
    'tr',
    {},
    headings.map((heading) => el('th', { scope: 'col' }, heading)),
  );
  return el('div.card.table', {}, el('table', {}, el('thead', {}, head), el('tbody', {}, rows)));
}

/**
 * A rate is drawn on 0 to 1, and a difference on -1 to 1.
 * @param {Estimate | undefined} estimate @param {boolean} isDifference
 */
function estimateView(estimate, isDifference) {
  if (!estimate) return el('td.quiet', {}, '–');
  const { value, low, high, tasks } = estimate;
  const at = (/** @type {number} */ x) => Math.min(Math.max(isDifference ? (x + 1) / 2 : x, 0), 1);
  const bounded = low !== null && high !== null;
  return el(
    'td.estimate',
    { title: `over ${counted(tasks, 'task')}` },
    el('b', {}, `${isDifference && value > 0 ? '+' : ''}${value.toFixed(2)}`),
    bounded && el('div.quiet', {}, `${low.toFixed(2)} to ${high.toFixed(2)}`),
    el(
      isDifference ? 'div.scale.signed' : 'div.scale',
      {},
      bounded && el('i.range', { style: `left:${percent(at(low))};right:${percent(1 - at(high))}` }),
      el('i.point', { style: `left:${percent(at(value))}` }),
    ),
  );
}

/** @param {string} name @param {Arm} arm */
function armNote(name, arm) {
  const failures = Object.entries(arm.failures).map(([label, count]) => `${count} ${label}`);
  const note = dotted(
    `${arm.passed} of ${counted(arm.scored, 'scored trial')} passed, in ${counted(arm.tasks, 'task')}`,
    arm.pending > 0 && `${arm.pending} pending`,
    failures.length > 0 && `failed: ${failures.join(', ')}`,
    !!arm.cost_per_success && `cost per success ${money(arm.cost_per_success)}`,
  );
  return el('p', {}, el('b', {}, name), ' ', el('span.quiet', {}, note));
}

/** @param {string} name @param {Study} study */
function studyView(name, study) {
  const arms = Object.entries(study.arms);
  const ks = [...new Set(arms.flatMap(([, arm]) => Object.keys(arm.pass_at)))];
  const repaired = arms.some(([, arm]) => arm.passed !== arm.before_repair.passed);
  /** @type {(title: string, stage: Stage, isDifference: boolean, kind?: string) => Element} */
  const row = (title, stage, isDifference, kind = '') =>
    el(
      `tr.${kind}`,
      {},
      el('th', { scope: 'row' }, title),
      ks.map((k) => estimateView(stage.pass_at[k], isDifference)),
      ks.slice(1).map((k) => estimateView(stage.pass_all[k], isDifference)),
    );
  /** @type {(title: string, stages: Stages, isDifference: boolean) => Element[]} */
  const rows = (title, stages, isDifference) => [
    row(title, stages, isDifference),
    ...(repaired ? [row('before repair', stages.before_repair, isDifference, 'minor')] : []),
  ];
  return [
    el('h2', {}, `Study: ${name}`),
    table(
      ['Arm', ...ks.map((k) => `pass@${k}`), ...ks.slice(1).map((k) => `pass^${k}`)],
      [
        ...arms.flatMap(([title, arm]) => rows(title, arm, false)),
        ...arms.flatMap(([title, { difference }]) =>
          difference ? rows(`${title} − ${difference.from}`, difference, true) : [],
        ),
      ],
    ),
    ...arms.map(([title, arm]) => armNote(title, arm)),
    el('p.quiet', {}, `pass@k: any of k trials passes. pass^k: all do. Method: ${study.method}.`),
  ];
}

/** @param {Run} run */
function showStatistics(run) {
  render(byId('modes'), modesView(run));
  render(
    byId('studies'),
    Object.entries(run.studies ?? {}).flatMap(([name, study]) => studyView(name, study)),
  );
}
