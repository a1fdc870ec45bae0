// The nodes as boxes, each to the right of what it needs. Only those in view are drawn, with their edges.

const BOX = { width: 0, height: 30, across: 0, down: 38, margin: 14, gap: 8, edge: 40 };
const MOST_EDGES = 1000;

/** @typedef {{row: Row, needs: Set<Box>, users: Box[], critical: boolean, x: number, y: number}} Box */

/** A trial or reviewer has no box, and its edges are its owner's. @param {Run} run */
function boxesOf({ rows, critical }) {
  /** @type {Box[]} */
  const boxes = rows.map((row) => ({ row, needs: new Set(), users: [], critical: false, x: 0, y: 0 }));
  /** @type {(place: number) => Box} */
  const boxAt = (place) => (rows[place].owner === undefined ? boxes[place] : boxAt(rows[place].owner));
  for (const place of critical) boxAt(place).critical = true;
  rows.forEach(({ needs }, place) => {
    const box = boxAt(place);
    for (const need of needs.map(boxAt)) {
      if (need === box || box.needs.has(need)) continue;
      box.needs.add(need);
      need.users.push(box);
    }
  });
  return boxes.filter(({ row }) => row.owner === undefined);
}

/** Puts each box as near as it can be to the mean height of its needs. @param {Box[]} boxes */
function placeInColumns(boxes) {
  const waiting = new Map(boxes.map((box) => [box, box.needs.size]));
  for (let column = boxes.filter((box) => !box.needs.size), x = 0; column.length; x += BOX.across) {
    const next = [];
    let [free, pushed] = [0, 0];
    for (const box of column) box.y = [...box.needs].reduce((sum, need) => sum + need.y / box.needs.size, 0);
    for (const box of column.sort((a, b) => a.y - b.y)) {
      pushed += Math.max(free - box.y, 0);
      Object.assign(box, { x, y: Math.max(box.y, free) });
      free = box.y + BOX.down;
      for (const user of box.users) {
        waiting.set(user, (waiting.get(user) ?? 0) - 1);
        if (!waiting.get(user)) next.push(user);
      }
    }
    const lift = Math.min(pushed / column.length, column[0].y);
    for (const box of column) box.y -= lift;
    column = next;
  }
}

/** @param {Box[]} boxes @param {'x' | 'y'} axis */
function furthest(boxes, axis) {
  return boxes.reduce((most, box) => Math.max(most, box[axis]), 0);
}

/** @param {Box} from @param {Box} to */
function edgePath(from, to) {
  const [start, y0, y1] = [from.x + BOX.width, from.y + BOX.height / 2, to.y + BOX.height / 2];
  const bend = to.x - BOX.edge;
  const middle = (bend + to.x) / 2;
  return `M${start} ${y0}H${bend}C${middle} ${y0} ${middle} ${y1} ${to.x} ${y1}`;
}

class Graph {
  view = byId('graph');
  sheet = byId('graph-sheet');
  /** @type {Box[]} */ boxes = [];

  constructor() {
    this.view.addEventListener('scroll', () => this.draw());
    new ResizeObserver(() => requestAnimationFrame(() => this.arrange())).observe(this.view);
  }

  /** @param {Run} run */
  show(run) {
    this.boxes = boxesOf(run);
    const letters = this.boxes.reduce(
      (most, { row }) => Math.max(most, row.id.length + score(row).length),
      0,
    );
    BOX.width = Math.min(46 + 7 * letters, 280);
    BOX.across = BOX.width + BOX.edge;
    this.arrange();
  }

  /** Boxes with no edge fill a grid below the rest. */
  arrange() {
    const isLinked = (/** @type {Box} */ box) => box.needs.size + box.users.length > 0;
    const linked = this.boxes.filter(isLinked);
    placeInColumns(linked);
    const top = linked.length ? furthest(linked, 'y') + BOX.down + BOX.margin : 0;
    const across = BOX.width + BOX.gap;
    const columns = Math.max(Math.floor((this.view.clientWidth - 2 * BOX.margin + BOX.gap) / across), 1);
    this.boxes
      .filter((box) => !isLinked(box))
      .forEach((box, index) => {
        box.x = (index % columns) * across;
        box.y = top + Math.floor(index / columns) * BOX.down;
      });
    this.sheet.style.width = `${furthest(this.boxes, 'x') + BOX.width}px`;
    this.sheet.style.height = `${furthest(this.boxes, 'y') + BOX.height}px`;
    this.draw();
  }

  /** @param {Box} box @param {number} spare */
  isInView({ x, y }, spare) {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.view;
    const [left, top] = [x + BOX.margin - scrollLeft, y + BOX.margin - scrollTop];
    return Math.min(left, top, clientWidth - left - BOX.width, clientHeight - top - BOX.height) >= -spare;
  }

  /** @param {string | null | undefined} id */
  reveal(id) {
    const box = this.boxes.find(({ row }) => row.id === id);
    if (box && !this.isInView(box, 0))
      this.view.scrollTo(box.x - (this.view.clientWidth - BOX.width) / 2, box.y - this.view.clientHeight / 2);
    this.draw();
  }

  draw() {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = this.view;
    const shown = this.boxes.filter(
      ({ x, y }) =>
        Math.abs(x - scrollLeft - clientWidth / 2) < clientWidth / 2 + 2 * BOX.across &&
        Math.abs(y - scrollTop - clientHeight / 2) < clientHeight / 2 + 4 * BOX.down,
    );
    const [plain, critical] = [new Set(), new Set()];
    /** @type {(from: Box, to: Box) => unknown} */
    const join = (from, to) =>
      from.critical && to.critical
        ? critical.add(edgePath(from, to))
        : plain.size < MOST_EDGES && plain.add(edgePath(from, to));
    for (const box of shown) box.needs.forEach((need) => join(need, box));
    for (const box of shown) box.users.forEach((user) => join(box, user));
    const selected = chosen('node');
    render(
      this.sheet,
      el(
        'svg',
        { 'aria-hidden': 'true' },
        el('path', { d: [...plain].join('') }),
        el('path.critical', { d: [...critical].join('') }),
      ),
      shown.map(({ row, x, y }) =>
        el(
          `a.box.${row.status}`,
          {
            'data-key': row.id,
            href: address({ node: row.id }),
            tabindex: -1,
            title: dotted(row.id, row.note),
            'aria-current': row.id === selected,
            style: `left:${x}px;top:${y}px;width:${BOX.width}px;height:${BOX.height}px`,
          },
          mark(row.status),
          el('span.id', {}, row.id),
          el('span.event', {}, score(row)),
        ),
      ),
    );
  }
}
