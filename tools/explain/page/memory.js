// Every block of the run with its life, as columns. Moment n comes just after
// the nth event. A dump is a run whose only moment is 0.
class Memory {
  constructor({blocks, pending, spans, base, end}) {
    Object.assign(this, blocks, {spans, end});
    this.count = blocks.size.length;
    this.base = BigInt(base);
    this.pending = new Set(pending);
    // The block that each event allocates, counted from 1; negative if it
    // frees.
    this.subjects = new Int32Array(end + 2);
    for (let i = 0; i < this.count; ++i) {
      this.subjects[this.born[i]] = i + 1;
      this.subjects[this.died[i]] = -i - 1;
    }
  }

  liveAt(moment) {
    const live = [];
    for (let i = 0; i < this.count && this.born[i] <= moment; ++i) {
      if (moment < this.died[i]) live.push(i);
    }
    return live;
  }

  // In order of address. Pages that touch make one region.
  regionsAt(moment) {
    const regions = [];
    for (const [offset, size, born, died, joins] of this.spans) {
      if (moment < born || died <= moment) continue;
      const last = regions.at(-1);
      if (joins && last?.joins && last.offset + last.size === offset) {
        last.size += size;
      } else {
        regions.push({offset, size, joins});
      }
    }
    return regions;
  }

  // These blocks grouped by a column, largest first.
  tally(blocks, column) {
    const rows = new Map();
    for (const i of blocks) {
      const group = column[i];
      if (!rows.has(group)) rows.set(group, {group, bytes: 0, blocks: []});
      rows.get(group).bytes += this.size[i];
      rows.get(group).blocks.push(i);
    }
    return [...rows.values()].sort((a, b) => b.bytes - a.bytes);
  }

  addressOf(offset) {
    return `0x${(this.base + BigInt(offset)).toString(16)}`;
  }
}

// One way to sort blocks: by owner, by kind or by stream. The groups that
// matter most keep one colour at every moment.
class Grouping {
  static COLOURS = 8;

  constructor(memory, column, names, keyMoments, pinned = []) {
    Object.assign(this, {memory, column, names});
    const [mean, meanTimesLife, atKeyMoments] =
        [0, 0, 0].map(() => new Float64Array(names.length));
    for (let i = 0; i < memory.count; ++i) {
      const life = (memory.died[i] - memory.born[i]) / (memory.end + 1);
      mean[column[i]] += memory.size[i] * life;
      meanTimesLife[column[i]] += memory.size[i] * life * life;
    }
    for (const i of keyMoments.flatMap((moment) => memory.liveAt(moment))) {
      atKeyMoments[column[i]] += memory.size[i];
    }
    const weight = (group) => mean[group] + atKeyMoments[group];
    const ranked =
        [...names.keys()].filter(weight).sort((a, b) => weight(b) - weight(a));
    const chosen =
        [...new Set([...pinned, ...ranked])].slice(0, Grouping.COLOURS);
    chosen.sort((a, b) => weight(b) - weight(a));
    this.colours = new Map(chosen.map((group, i) => [group, `owner${i}`]));
    this.hasRest = ranked.length > chosen.length;
    // The longest-lived go at the bottom of the timeline, so that it stays
    // flat.
    const life = (group) => meanTimesLife[group] / mean[group];
    this.layers = chosen.sort((a, b) => life(b) - life(a));
  }

  colourOf(group) {
    return this.colours.get(group) ?? 'others';
  }
}
