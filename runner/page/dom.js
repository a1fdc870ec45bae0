// Making and updating elements, and putting numbers into words. Text only ever becomes a text node.
// runner/report/html.c joins the scripts into one, so they share a scope.

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Content[]} content */
function toNodes(content) {
  return content
    .flat(2)
    .filter((leaf) => leaf || leaf === 0)
    .map((leaf) => (leaf instanceof Node ? leaf : new Text(String(leaf))));
}

/**
 * @param {string} selector a tag and its classes, such as `p.hint`
 * @param {Record<string, string | number | boolean | undefined>} attributes
 * @param {Content[]} content
 */
function el(selector, attributes = {}, ...content) {
  const [tag, ...classes] = selector.split('.');
  const element = ['svg', 'path'].includes(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined && value !== false) setAttribute(element, name, String(value));
  for (const node of toNodes(content)) element.append(node);
  return element;
}

/**
 * The page's policy refuses a style as an attribute, but not as a property.
 * @param {Element} element @param {string} name @param {string} value
 */
function setAttribute(element, name, value) {
  if (name === 'style') /** @type {HTMLElement} */ (element).style.cssText = value;
  else element.setAttribute(name, value);
}

/** @param {Node} node @param {number} index */
function keyOf(node, index) {
  return `${node.nodeName} ${(node instanceof Element && node.getAttribute('data-key')) || `#${index}`}`;
}

/** Whether a part is open is left to the reader. @param {Element} old @param {Element} fresh */
function copyAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else setAttribute(old, name, value);
  }
}

/**
 * Makes `parent` hold `content`, but keeps the elements that it has, and so their focus, scroll and selected
 * text. They are matched by `data-key`, or else by position.
 * @param {Element} parent @param {Content[]} content
 */
function render(parent, ...content) {
  const wanted = new Map(toNodes(content).map((node, index) => [keyOf(node, index), node]));
  const kept = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  for (const [key, node] of kept) if (!wanted.has(key)) node.remove();
  let next = parent.firstChild;
  for (const [key, fresh] of wanted) {
    const node = kept.get(key) ?? fresh;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (node !== fresh && node instanceof Element && fresh instanceof Element) {
      copyAttributes(node, fresh);
      render(node, [...fresh.childNodes]);
    } else if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
  }
}

/** What is selected stands in the address, so that it can be linked to. @param {string} key */
function chosen(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key);
}

/** @param {Record<string, string | number | null | undefined>} choice */
function address(choice) {
  const entries = Object.entries({ run: chosen('run'), ...choice }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries.map(([key, value]) => [key, String(value)]))}`;
}

/** @param {string} id */
function nodeLink(id) {
  return el('a.id', { href: address({ node: id }) }, id);
}

/** Of a node with trials. @param {Row} row */
function score({ passed, scored }) {
  return scored ? `${passed} of ${scored}` : '';
}

/** @param {string} status */
function badge(status) {
  return el(`span.badge.${status}`, {}, status);
}

/** A sign, so that colour is not all that tells. @param {string} status */
function mark(status) {
  const sign = { passed: '✓', failed: '✕', running: '●', skipped: '–', cancelled: '■', waiting: '?' }[status] ?? '○';
  return el(`span.mark.${status}`, { role: 'img', 'aria-label': status }, sign);
}

/** A message of fleetrun's, with what it puts in backquotes as code. @param {string} text */
function prose(text) {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? el('code', {}, part) : part));
}

/** @param {Content} text */
function block(text) {
  return text ? el('pre', {}, text) : null;
}

/** @param {(string | false | null | undefined)[]} parts */
function dotted(...parts) {
  return parts.filter(Boolean).join(' · ');
}

/** @param {number} count @param {string} noun */
function counted(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** @param {number} ms */
function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60e3) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60e3);
  if (minutes < 60) return `${minutes} min ${Math.floor(ms / 1000) % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number | string} time */
function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'short' });
}

/** @param {number} cost */
function money(cost) {
  return cost.toFixed(cost && cost < 0.1 ? 4 : 2);
}

/** Nothing if no agent worked. @param {Usage | undefined} usage */
function spending(usage) {
  if (!usage || (!usage.input_tokens && !usage.output_tokens && !usage.cost)) return '';
  const unknown = usage.known_cost ? `at least ${money(usage.known_cost)}` : 'unknown';
  const cost = usage.cost === null ? unknown : money(usage.cost);
  return dotted(counted(usage.input_tokens + usage.output_tokens, 'token'), `cost ${cost}`);
}

/** @param {number} fraction */
function percent(fraction) {
  return `${(fraction * 100).toFixed(2)}%`;
}
