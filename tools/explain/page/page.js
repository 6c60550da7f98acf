// Fills the page in from the report that page_data.cc wrote.

function showVerdict(report) {
  document.title = `${report.headline} - Headroom`;
  Object.assign(
      byId('cause'), {textContent: report.cause, className: report.cause});
  byId('source').append(
      report.title, report.requester && `, at ${report.requester}`);
  byId('headline').append(report.headline);
  byId('arithmetic').append(report.arithmetic);
  byId('notes').append(report.notes.join(' '));
  for (const [name, bytes] of report.figures) {
    byId('figures').append(element(
        'div', {}, element('dt', {}, name),
        element('dd', {}, formatBytes(bytes))));
  }
  for (const step of report.advice) {
    const parts = step.split('`').map(
        (text, i) => i % 2 ? element('code', {}, text) : text);
    byId('advice').append(element('li', {}, ...parts));
  }
}

function showLeaks({leaks}) {
  byId('leaks-section').hidden = !leaks.length;
  fillBarTable(
      byId('leaks'),
      leaks.slice(0, 8).map(
          (leak) => ({
            label: ownerLabel(leak.name),
            colour: 'alert',
            bytes: leak.bytes_per_step,
            count: `a step, for ${counted(leak.steps, 'step')}`,
          })));
}

// Follows the system's theme, which the button reverses.
function setUpTheme(views) {
  const setDark = (dark) => {
    document.documentElement.classList.toggle('dark', dark);
    for (const view of views) view?.draw();
  };
  const system = matchMedia('(prefers-color-scheme: dark)');
  system.onchange = () => setDark(system.matches);
  byId('theme').onclick = () => setDark(undefined);
  setDark(system.matches);
}

const report = JSON.parse(byId('report').textContent);
showVerdict(report);
showLeaks(report);
const explorer = new Explorer(report);
setUpTheme([explorer.map, explorer.timeline]);
