// Small pieces of the page. Text only ever enters it as text nodes.

const byId = (id) => document.getElementById(id);

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Rounds as printf does, so that the page agrees with the sentences in it.
const TWO_PLACES = new Intl.NumberFormat('en', {
  minimumFractionDigits: 2,
  maximumFractionDigits: 2,
  roundingMode: 'halfEven',
  useGrouping: false
});

function formatBytes(bytes) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
  let unit = 0;
  for (; bytes >= 1024; bytes /= 1024) ++unit;
  return `${unit ? TWO_PLACES.format(bytes) : bytes} ${units[unit]}`;
}

function counted(count, noun) {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

const ownerLabel = (name) => name || '(untagged)';

// Colours go by the names of the style sheet's variables.
function themeColour(name) {
  return getComputedStyle(document.documentElement)
      .getPropertyValue(`--${name}`);
}

// Each entry is a colour and a label.
function fillLegend(legend, entries) {
  legend.replaceChildren(...entries.map(([colour, label]) => {
    const swatch = element('span', {className: 'swatch'});
    swatch.style.background = `var(--${colour})`;
    return element('span', {title: label}, swatch, label);
  }));
}

// Each row has a label, a colour, its bytes and a count in words, and may
// have an action.
function fillBarTable(table, rows) {
  const most = Math.max(...rows.map((row) => row.bytes));
  table.replaceChildren();
  for (const {label, colour, bytes, count, onclick} of rows) {
    const bar = element('div', {className: 'bar'});
    bar.style.width = `${100 * bytes / most}%`;
    bar.style.background = `var(--${colour})`;
    table.append(element(
        'tr', onclick ? {onclick, className: 'opens'} : {},
        element('td', {title: label}, label), element('td', {}, bar),
        element('td', {}, formatBytes(bytes)),
        element('td', {className: 'quiet'}, count)));
  }
}

// Empty text hides it.
function showTooltip(text, {clientX, clientY}) {
  const tooltip =
      Object.assign(byId('tooltip'), {textContent: text, hidden: !text});
  tooltip.style.left = '0';
  const left = Math.min(clientX + 14, innerWidth - tooltip.offsetWidth - 20);
  const top = Math.min(clientY + 14, innerHeight - tooltip.offsetHeight - 4);
  Object.assign(tooltip.style, {left: `${left}px`, top: `${top}px`});
}
