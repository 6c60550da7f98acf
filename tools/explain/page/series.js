// The bytes in each layer of the timeline, at any moment. They are stored at
// every 64th, and played forward from there.
class Series {
  static STRIDE = 64;

  constructor(memory, grouping, reserved) {
    Object.assign(this, {memory, reserved});
    const {layers, names, column} = grouping;
    this.colours = layers.map((group) => grouping.colourOf(group));
    this.labels = layers.map((group) => ownerLabel(names[group]));
    if (grouping.hasRest) {
      this.colours.push('others');
      this.labels.push('the rest');
    }
    const layerOf = new Uint8Array(names.length).fill(layers.length);
    layers.forEach((group, layer) => layerOf[group] = layer);
    this.layerOfBlock = Uint8Array.from(column, (group) => layerOf[group]);

    const bytes = new Float64Array(this.colours.length);
    for (const i of memory.liveAt(0))
      bytes[this.layerOfBlock[i]] += memory.size[i];
    this.totals = new Float64Array(memory.end + 1);
    this.totals[0] = bytes.reduce((sum, part) => sum + part, 0);
    this.stored = [bytes.slice()];
    for (let moment = 1; moment <= memory.end; ++moment) {
      this.totals[moment] = this.totals[moment - 1] + this.play(moment, bytes);
      if (moment % Series.STRIDE === 0) this.stored.push(bytes.slice());
    }
  }

  // Returns by how much the event that leads to `moment` changed `bytes`.
  play(moment, bytes) {
    const subject = this.memory.subjects[moment];
    if (!subject) return 0;
    const i = Math.abs(subject) - 1;
    const change = Math.sign(subject) * this.memory.size[i];
    bytes[this.layerOfBlock[i]] += change;
    return change;
  }

  layersAt(moment) {
    const nearest = Math.floor(moment / Series.STRIDE);
    const bytes = this.stored[nearest].slice();
    for (let next = nearest * Series.STRIDE + 1; next <= moment; ++next) {
      this.play(next, bytes);
    }
    return bytes;
  }
}

// A replay keeps only its totals, so it has one layer.
function seriesOfTotals({live, reserved}) {
  return {
    totals: live,
    reserved,
    colours: ['owner0'],
    labels: ['in use'],
    layersAt: (point) => [live[point]],
  };
}
