// Memory in use, stacked by layer, in front of what is reserved.
class TimelineChart extends ZoomView {
  static TOP = 18;     // Room for the labels of the scale.
  static BOTTOM = 18;  // Room for the phases.

  // `nameOf` says what the file calls a moment.
  constructor(canvas, series, nameOf, {phases = [], failures = []} = {}) {
    super(canvas, series.totals.length, Math.min(8, series.totals.length));
    Object.assign(this, {series, nameOf, phases, failures});
    const highest = (values) => values.reduce((a, b) => Math.max(a, b), 1);
    this.peak = Math.max(highest(series.totals), highest(series.reserved));
  }

  positionAt(x) {
    return this.start + this.span * x / this.width;
  }

  xOf(position) {
    return (position - this.start) / this.span * this.width;
  }

  yOf(bytes) {
    const {TOP, BOTTOM} = TimelineChart;
    return TOP + (this.height - TOP - BOTTOM) * (1 - bytes / this.peak);
  }

  // A column shows the fullest of its moments, so that no spike is lost.
  momentAt(position) {
    const {totals} = this.series;
    const end = Math.min(position + this.span / this.width, this.total);
    let fullest = Math.min(Math.max(Math.floor(position), 0), this.total - 1);
    for (let moment = fullest + 1; moment <= end - 1; ++moment) {
      if (totals[moment] > totals[fullest]) fullest = moment;
    }
    return fullest;
  }

  describe(position, y) {
    const {totals, reserved, labels} = this.series;
    const moment = this.momentAt(position);
    const lines =
        [this.nameOf(moment), `${formatBytes(totals[moment])} in use`];
    if (reserved.length)
      lines.push(`${formatBytes(reserved[moment])} reserved`);
    const layers = this.series.layersAt(moment);
    let top = 0;
    const layer = layers.findIndex((bytes) => this.yOf(top += bytes) <= y);
    if (layer >= 0 && labels.length > 1) {
      lines.push(`${labels[layer]}: ${formatBytes(layers[layer])}`);
    }
    return lines.join('\n');
  }

  paint() {
    const {context} = this;
    this.paintColumns();
    this.paintPhases();
    for (const bytes of [this.peak, this.peak / 2]) {
      context.fillStyle = themeColour('others');
      context.fillRect(0, this.yOf(bytes), this.width, 0.5);
      context.fillStyle = themeColour('text');
      context.fillText(formatBytes(bytes), 4, this.yOf(bytes) - 5);
    }
    if (this.life) {
      const [from, to] = this.life.map((moment) => this.xOf(moment));
      context.fillRect(from, 0, Math.max(to - from, 2), 4);
    }
    if (this.moment !== undefined) this.paintRules([this.moment], 'text');
    this.paintRules(this.failures.map(({moment}) => moment), 'alert');
  }

  paintColumns() {
    const {context, series} = this;
    const moments = Array.from(
        {length: this.width}, (_, x) => this.momentAt(this.positionAt(x)));
    const fill = (x, from, to) =>
        context.fillRect(x, this.yOf(to), 1, this.yOf(from) - this.yOf(to));
    context.fillStyle = themeColour('free');
    moments.forEach((moment, x) => fill(x, 0, series.reserved[moment] ?? 0));
    const columns = moments.map((moment) => series.layersAt(moment));
    const floors = new Float64Array(this.width);
    series.colours.forEach((colour, layer) => {
      context.fillStyle = themeColour(colour);
      columns.forEach(
          (bytes, x) => fill(x, floors[x], floors[x] += bytes[layer]));
    });
  }

  paintPhases() {
    const {context} = this;
    context.fillStyle = themeColour('quiet');
    for (const [first, last, name] of this.phases) {
      const from = Math.max(this.xOf(first), 0);
      const width = Math.min(this.xOf(last + 1), this.width) - from;
      if (width < 4) continue;
      context.fillRect(from + 1, this.yOf(0) + 2, width - 2, 1);
      if (context.measureText(name).width + 6 > width) continue;
      context.fillText(name, from + 2, this.height - 3);
    }
  }

  paintRules(moments, colour) {
    this.context.fillStyle = themeColour(colour);
    const xs = moments.map((moment) => Math.round(this.xOf(moment + 0.5)));
    for (const x of new Set(xs)) {
      this.context.fillRect(x - 1 - (x === this.width), 0, 2, this.yOf(0));
    }
  }
}
