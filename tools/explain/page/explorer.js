// Everything below the verdict. All of it shows one moment, which the timeline
// picks.
class Explorer {
  static LISTED_OWNERS = 12;
  static LISTED_EVENTS = 12;
  static LISTED_STACKS = 3;

  constructor(report) {
    const {memory: data, events} = report;
    this.report = report;
    this.data = data;
    this.memory = new Memory(data);
    this.events = events && new Events(this.memory, data.sites, events);
    this.focus = events?.focus ?? 0;
    this.map = new AddressMap(byId('map'), this.memory, data.sites);
    this.map.onClick = (place) =>
        this.pick(this.map.layout.pieceAt(place).block);
    this.setUpControls();
    this.groupBy('site');
  }

  setUpControls() {
    const {data, events, memory} = this;
    byId('controls').hidden = !events;
    if (!events) return;
    const choices = [
      ['site', 'owner', true],
      ['category', 'kind', memory.category.some(Boolean)],
      ['stream', 'stream', data.streams.length > 1]
    ];
    for (const [value, label, isKnown] of choices) {
      if (isKnown) byId('group').append(element('option', {value}, label));
    }
    byId('group').onchange = ({target}) => this.groupBy(target.value);
    const failure = events.failures.at(-1)?.moment;
    byId('to-failure').hidden = failure === undefined;
    byId('to-failure').onclick = () => this.goTo(failure);
    byId('to-peak').onclick = () => this.goTo(events.peak);
    byId('to-end').onclick = () => this.goTo(memory.end);
    byId('back').onclick = () => this.goTo(this.moment - 1);
    byId('forward').onclick = () => this.goTo(this.moment + 1);
  }

  groupBy(column) {
    const {data, memory, report} = this;
    const names = {
      site: data.sites,
      category: data.categories,
      stream: data.streams
    }[column];
    const leaking = column === 'site' ? report.leaks.slice(0, 2) : [];
    this.grouping = new Grouping(
        memory, memory[column], names, [this.focus, this.events?.peak ?? 0],
        leaking.map(({name}) => names.indexOf(name)).filter((i) => i >= 0));
    this.showTimeline();
    this.goTo(this.moment ?? this.focus);
  }

  showTimeline() {
    const {events, memory, report: {timeline}} = this;
    if (!events && !timeline.live.length) return;
    byId('timeline-section').hidden = false;
    const series = events ? new Series(memory, this.grouping, events.reserved) :
                            seriesOfTotals(timeline);
    const nameOf = (moment) =>
        events ? events.name(moment) : `event ${moment * timeline.stride}`;
    this.timeline ??=
        new TimelineChart(byId('timeline'), series, nameOf, events ?? {});
    this.timeline.series = series;
    if (events) {
      this.timeline.onClick = (place) =>
          this.goTo(this.timeline.momentAt(place));
    }
    const entries = series.labels.map((label, i) => [series.colours[i], label]);
    if (series.reserved.length) entries.push(['free', 'reserved']);
    if (events?.failures.length) entries.push(['alert', 'failure']);
    fillLegend(byId('timeline-legend'), entries);
  }

  goTo(moment) {
    this.moment = moment = Math.min(Math.max(moment, 0), this.memory.end);
    const live = this.memory.liveAt(moment);
    this.showOwners(live);
    this.showMap(new Layout(this.memory, moment, live));
    this.markPicked();
    if (!this.events) return;
    const phase = this.events.phaseAt(moment);
    const total = formatBytes(this.timeline.series.totals[moment]);
    byId('moment').textContent = `At ${this.events.name(moment)}` +
        `${phase ? `, in the ${phase}` : ''}: ${total} in use`;
    this.timeline.moment = moment;
    this.showEvents();
  }

  showOwners(live) {
    const {grouping, memory, report} = this;
    // A log can list its owners without their blocks.
    const rows = memory.count ?
        memory.tally(live, grouping.column)
            .map(
                ({group, bytes, blocks}) => ({
                  label: ownerLabel(grouping.names[group]),
                  colour: grouping.colourOf(group),
                  bytes,
                  count: counted(blocks.length, 'block'),
                  onclick: this.events && (() => this.showGroup(group, blocks)),
                })) :
        report.owners.map(({name, bytes, blocks}) => ({
                            label: ownerLabel(name),
                            colour: 'owner0',
                            bytes,
                            count: counted(blocks, 'block'),
                          }));
    byId('owners-section').hidden = !rows.length && !this.events;
    fillBarTable(byId('owners'), rows.slice(0, Explorer.LISTED_OWNERS));
  }

  showMap(layout) {
    const {data, memory, report} = this;
    byId('map-section').hidden = !data.spans.length;
    byId('map-summary').textContent =
        `${counted(layout.pieces.length, 'block')} ` +
        `in ${counted(layout.regions.length, 'region')}.`;
    const blockers = this.moment === this.focus ? report.blockers : null;
    const offsets =
        (blockers?.blocks ??
         []).map(({address}) => Number(BigInt(address) - memory.base));
    this.map.setLayout(layout, this.grouping, new Set(offsets));
    const entries =
        [['free', data.knows_gaps ? 'free' : 'used at other times']];
    if (this.grouping.hasRest) entries.push(['others', 'the rest']);
    if (memory.pending.size) entries.push(['pending', 'waiting for work']);
    if (blockers) {
      const [freed, opens] =
          [blockers.bytes, blockers.opens_bytes].map(formatBytes);
      entries.push(
          ['alert', `in the way: freeing ${freed} would open ${opens}`]);
    }
    fillLegend(byId('map-legend'), entries);
    if (data.knows_gaps) showGaps(layout);
  }

  showEvents() {
    const {events} = this;
    byId('events-section').hidden = false;
    const rows = [];
    for (let moment = Math.max(this.moment - Explorer.LISTED_EVENTS, 0) + 1;
         moment <= this.moment; ++moment) {
      const event = events.describe(moment);
      if (!event) continue;
      const onclick = () => event.block === undefined ?
          this.showDetail(event.action, '', [[event.stack ?? 0, '']]) :
          this.pick(event.block);
      const cells = [
        events.name(moment), event.action, formatBytes(event.bytes),
        event.owner ?? ''
      ];
      rows.push(element(
          'tr', {className: event.action, onclick},
          ...cells.map((text) => element('td', {title: text}, text))));
    }
    byId('events').replaceChildren(...rows);
  }

  pick(block) {
    const {data, events, memory} = this;
    if (block === GAP || !events) return;
    this.picked = block;
    const [born, died] = [memory.born[block], memory.died[block]];
    const lifetime = born ? events.timeBetween(born, died) : '';
    const life = (born ? `Allocated at ${events.name(born)}` :
                         'Live before recording began') +
        (died > memory.end ? ', and never freed' :
                             `, freed at ${events.name(died)}`) +
        (lifetime && `, ${lifetime} later`);
    const facts = [
      `${formatBytes(memory.size[block])} at ${
          memory.addressOf(memory.offset[block])}`,
      data.streams[memory.stream[block]],
      memory.category[block] && data.categories[memory.category[block]],
    ];
    this.showDetail(
        data.sites[memory.site[block]],
        `${facts.filter(Boolean).join(', ')}. ${life}.`,
        [[memory.stack[block], '']]);
    this.markPicked();
  }

  markPicked() {
    const {map, memory, picked, timeline} = this;
    map.picked = map.layout.pieces.find(({block}) => block === picked);
    map.redraw();
    if (!timeline) return;
    timeline.life = picked >= 0 && [memory.born[picked], memory.died[picked]];
    timeline.redraw();
  }

  showGroup(group, blocks) {
    const stacks = this.memory.tally(blocks, this.memory.stack);
    this.showDetail(
        this.grouping.names[group], `From ${counted(stacks.length, 'stack')}.`,
        stacks.slice(0, Explorer.LISTED_STACKS)
            .map(
                (row) =>
                    [row.group,
                     `${formatBytes(row.bytes)} in ${
                         counted(row.blocks.length, 'block')}`]));
  }

  // Each of `stacks` is its index and a caption.
  showDetail(title, summary, stacks) {
    const {frames} = this.data;
    byId('detail-title').textContent = ownerLabel(title);
    byId('detail-summary').textContent = summary;
    byId('stacks').replaceChildren(...stacks.flatMap(
        ([stack, caption]) =>
            [element('p', {className: 'quiet'}, caption),
             element(
                 'pre', {},
                 this.data.stacks[stack].map((i) => frames[i]).join('\n') ||
                     'No stack was recorded.'),
    ]));
    byId('detail-section').hidden = false;
    byId('detail-section').scrollIntoView({block: 'nearest'});
  }
}

// By powers of four, which keeps the table short.
function showGaps(layout) {
  const bins = [];
  for (const {block, bytes} of layout.pieces) {
    if (block !== GAP) continue;
    const bin = bins[Math.log2(bytes) >> 1] ??= {bytes: 0, gaps: 0};
    bin.bytes += bytes;
    ++bin.gaps;
  }
  const rows = bins.flatMap(
      ({bytes, gaps}, power) => ({
        label: `${formatBytes(4 ** power).replace('.00', '')} and up`,
        colour: 'others',
        bytes,
        count: counted(gaps, 'gap'),
      }));
  byId('gaps-section').hidden = !rows.length;
  fillBarTable(byId('gaps'), rows.reverse());
}
