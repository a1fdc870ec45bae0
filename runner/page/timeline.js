// A lane for each node, with trials and reviewers under their owner. Only the lanes in view are drawn.

const LANE_HEIGHT = 32;
const SPARE_LANES = 8;

/** The places of each row's trials and reviewers. @param {Row[]} rows */
function partsByOwner(rows) {
  const parts = rows.map(() => /** @type {number[]} */ ([]));
  rows.forEach(({ owner }, place) => owner === undefined || parts[owner].push(place));
  return parts;
}

class Timeline {
  view = byId('timeline');
  sheet = byId('timeline-sheet');
  search = /** @type {HTMLInputElement} */ (byId('search'));
  filter = /** @type {HTMLSelectElement} */ (byId('filter'));
  /** @type {Row[]} */ rows = [];
  /** @type {number[][]} */ parts = [];
  /** @type {{place: number, level: number}[]} */ lanes = [];
  /** @type {Set<number>} */ critical = new Set();
  /** @type {Set<string>} */ unfolded = new Set();
  span = 1;
  /** The lane that the keyboard is on. */
  cursor = 0;

  constructor() {
    this.view.addEventListener('scroll', () => this.draw());
    this.view.addEventListener('keydown', (event) => this.press(event));
    this.view.addEventListener('click', (event) => this.click(/** @type {Element} */ (event.target)));
    for (const control of [this.search, this.filter])
      control.addEventListener('input', () => {
        this.cursor = this.view.scrollTop = 0;
        this.arrange();
      });
  }

  /** @param {Run} run */
  show(run) {
    this.rows = run.rows;
    this.parts = partsByOwner(run.rows);
    this.critical = new Set(run.critical);
    this.span = Math.max(run.span_ms, 1);
    const ticks = [0, 0.5, 1].map((part) => el('span', {}, part ? duration(part * run.span_ms) : '0'));
    render(byId('axis'), el('span', {}, 'Node'), el('span.ticks', {}, ticks), el('span.took', {}, 'Took'));
    this.arrange();
  }

  /** A search or filter looks among the parts too, folded or not. */
  arrange() {
    const words = this.search.value.trim().toLowerCase();
    const wanted = this.filter.value;
    /** @type {(place: number, level: number) => {place: number, level: number}[]} */
    const lanesOf = (place, level) => {
      const { id, status } = this.rows[place];
      const fits = wanted === 'critical' ? this.critical.has(place) : !wanted || status === wanted;
      const isOpen = words || wanted || this.unfolded.has(id);
      const below = isOpen ? this.parts[place].flatMap((part) => lanesOf(part, level + 1)) : [];
      return below.length || (fits && id.toLowerCase().includes(words)) ? [{ place, level }, ...below] : [];
    };
    this.lanes = this.rows.flatMap((row, place) => (row.owner === undefined ? lanesOf(place, 0) : []));
    this.sheet.style.height = `${Math.max(this.lanes.length, 1) * LANE_HEIGHT}px`;
    this.draw();
  }

  /** @param {number} index */
  isUnfolded(index) {
    return this.lanes[index + 1]?.level > this.lanes[index].level;
  }

  /** @param {number} index */
  laneView(index) {
    const { place, level } = this.lanes[index];
    const row = this.rows[place];
    const parts = this.parts[place];
    const spans = row.spans.length ? row.spans : parts.flatMap((part) => this.rows[part].spans);
    const bars = spans.map(([start, end, status]) => {
      const length = (status === 'running' ? this.span : end) - start;
      return el(`i.${status}`, {
        style: `left:${percent(start / this.span)};width:${percent(length / this.span)}`,
      });
    });
    const took = row.duration_ms + (row.spans[0]?.[2] === 'running' ? this.span - row.spans[0][0] : 0);
    return el(
      `div.lane.${this.critical.has(place) ? 'critical' : ''}.${index === this.cursor ? 'cursor' : ''}`,
      {
        id: `lane-${index}`,
        'data-key': row.id,
        role: 'treeitem',
        'aria-level': level + 1,
        'aria-selected': String(row.id === chosen('node')),
        'aria-expanded': parts.length > 0 && String(this.isUnfolded(index)),
        title: dotted(row.id, row.note),
        style: `top:${index * LANE_HEIGHT}px;--level:${level}`,
      },
      el(
        'span.name',
        {},
        el('span.fold', { 'aria-hidden': 'true' }, parts.length > 0 && (this.isUnfolded(index) ? '▾' : '▸')),
        mark(row.status),
        el('span.id', {}, row.id),
      ),
      el('span.track', {}, bars.length ? bars : el('span.quiet', {}, row.note)),
      el('span.took', {}, took > 0 ? duration(took) : score(row)),
    );
  }

  draw() {
    const first = Math.max(Math.floor(this.view.scrollTop / LANE_HEIGHT) - SPARE_LANES, 0);
    const count = Math.ceil(this.view.clientHeight / LANE_HEIGHT) + 2 * SPARE_LANES;
    const lanes = this.lanes.slice(first, first + count).map((_, offset) => this.laneView(first + offset));
    render(this.sheet, lanes.length ? lanes : el('p.empty', {}, 'No node matches.'));
    this.view.setAttribute('aria-activedescendant', `lane-${this.cursor}`);
  }

  /** @param {boolean} open */
  fold(open) {
    this.unfolded[open ? 'add' : 'delete'](this.rows[this.lanes[this.cursor].place].id);
    this.arrange();
  }

  select() {
    location.hash = address({ node: this.rows[this.lanes[this.cursor].place].id });
  }

  /** @param {Element} target */
  click(target) {
    const lane = target.closest('.lane');
    if (!lane) return;
    this.cursor = Number(lane.id.slice('lane-'.length));
    if (target.matches('[aria-expanded] .fold')) this.fold(!this.isUnfolded(this.cursor));
    else this.select();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (!this.lanes[this.cursor]) this.cursor = 0;
    if (!this.lanes.length || event.altKey || event.metaKey) return;
    const page = Math.floor(this.view.clientHeight / LANE_HEIGHT);
    const move = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity }[
      event.key
    ];
    if (move) this.moveTo(Math.min(Math.max(this.cursor + move, 0), this.lanes.length - 1));
    else if (event.key === 'ArrowRight' || event.key === 'ArrowLeft') this.fold(event.key === 'ArrowRight');
    else if (event.key === 'Enter') this.select();
    else return;
    event.preventDefault();
  }

  /** @param {number} index */
  moveTo(index) {
    const top = index * LANE_HEIGHT;
    this.cursor = index;
    this.view.scrollTop = Math.min(
      Math.max(this.view.scrollTop, top + LANE_HEIGHT - this.view.clientHeight),
      top,
    );
    this.draw();
  }
}
