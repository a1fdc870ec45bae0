// Where the data comes from: the file itself, or the server of `fleetrun serve`.

const POLL_MS = 1000;

/** @typedef {(run: Run, place: number) => Promise<Detail>} DetailSource */

/** @returns {DetailSource} */
function embeddedDetails() {
  /** @type {string[] | undefined} */
  let lines;
  return async (_, place) => {
    lines ??= (byId('node-data').textContent ?? '').split('\n');
    return JSON.parse(lines[place]);
  };
}

/** @param {string} text nothing takes the notice away */
function notify(text) {
  render(byId('notice'), prose(text));
  byId('notice').hidden = !text;
}

/** @param {PastRun} past @param {string | undefined} current */
function pastRunView({ run, status, name, started, duration_ms }, current) {
  return el(
    'a',
    { 'data-key': run, href: address({ run }), 'aria-current': run === current, title: run },
    el('span.name', {}, mark(status), el('b.id', {}, name || run)),
    el('span.quiet', {}, dotted(started && moment(started), duration_ms > 0 && duration(duration_ms))),
  );
}

/** @param {Agent} agent */
function agentView(agent) {
  const { name, running, slots, standing, attempts } = agent;
  return el(
    'div.card.agent',
    { 'data-key': name },
    el('p', {}, el('b.id', {}, name), badge(standing)),
    !!slots &&
      el('div.shares', {}, el('i.running', { style: `width:${percent(Math.min(running / slots, 1))}` })),
    el(
      'p.quiet',
      {},
      dotted(slots ? `${running} of ${slots} running` : `${running} running`, counted(attempts, 'attempt')),
    ),
    el('p.quiet', {}, spending(agent)),
  );
}

class Dashboard {
  /** The run that is shown, and its ETag. @type {{id: string, tag: string, run?: Run}} */
  shown = { id: '', tag: '' };
  /** Counts the polls, so that one that was overtaken is dropped. */
  turn = 0;
  timer = 0;

  /** @param {(run: Run) => Promise<void>} showRun */
  constructor(showRun) {
    this.showRun = showRun;
    byId('fleet').hidden = false;
    byId('cancel').addEventListener('click', () => this.cancel());
    addEventListener('hashchange', () => this.poll());
    this.poll();
  }

  /** The token leaves the address at once, and so is in no bookmark or shared link. */
  token() {
    const given = chosen('token');
    if (given) {
      sessionStorage.setItem('token', given);
      history.replaceState(null, '', location.pathname + address({ node: chosen('node') }).replace(/#$/, ''));
    }
    return sessionStorage.getItem('token');
  }

  /** @param {string} path @param {string} [method] @param {Record<string, string>} [headers] */
  async ask(path, method = 'GET', headers = {}) {
    const response = await fetch(`/api/${path}`, {
      method,
      cache: 'no-store',
      headers: { Authorization: `Bearer ${this.token()}`, ...headers },
    }).catch(() =>
      Promise.reject(new Error('The server does not answer. Is `fleetrun serve` still running?')),
    );
    if (response.status === 401)
      throw new Error('Open the address that `fleetrun serve` printed, with its token.');
    if (response.status >= 400) throw new Error(`The server answered ${response.status} for \`${path}\`.`);
    return response;
  }

  /** @type {DetailSource} */
  details = async ({ run, rows }, place) =>
    (await this.ask(`runs/${run}/node?id=${encodeURIComponent(rows[place].id)}`)).json();

  async cancel() {
    const { id } = this.shown;
    if (confirm(`Cancel the run ${id}? It can be resumed.`))
      await this.ask(`runs/${encodeURIComponent(id)}/cancel`, 'POST').catch((error) => alert(error.message));
  }

  /** @param {() => boolean} isCurrent */
  async refresh(isCurrent) {
    /** @type {[{runs: PastRun[]}, {agents: Agent[]}]} */
    const [{ runs }, { agents }] = await Promise.all([
      this.ask('runs').then((response) => response.json()),
      this.ask('agents').then((response) => response.json()),
    ]);
    // It follows the newest run, but not away from a node that is being read.
    const id = chosen('run') ?? ((chosen('node') && this.shown.id) || runs[0]?.run);
    render(
      byId('history'),
      runs.map((past) => pastRunView(past, id)),
    );
    render(byId('agents'), agents.length ? agents.map(agentView) : el('p.quiet', {}, 'None has worked yet.'));
    if (!id) throw new Error('No runs yet. One that you start with `fleetrun plan.yaml` will appear here.');
    const known = id === this.shown.id && this.shown.tag;
    const response = await this.ask(
      `runs/${encodeURIComponent(id)}`,
      'GET',
      known ? { 'If-None-Match': known } : {},
    );
    const isSame = response.status === 304;
    /** @type {Run} */
    const run = isSame ? this.shown.run : await response.json();
    if (!isCurrent() || (isSame && run.status !== 'running')) return;
    if (!isSame) this.shown = { id, tag: response.headers.get('ETag') ?? '', run };
    // Time passes between events too.
    if (run.status === 'running') run.span_ms = Math.max(run.span_ms, Date.now() - run.started_ms);
    byId('cancel').hidden = run.status !== 'running';
    await this.showRun(run);
  }

  async poll() {
    const turn = ++this.turn;
    clearTimeout(this.timer);
    if (turn === 1 || !document.hidden)
      await this.refresh(() => turn === this.turn).then(
        () => notify(''),
        (error) => notify(error.message),
      );
    if (turn === this.turn) this.timer = setTimeout(() => this.poll(), POLL_MS);
  }
}
