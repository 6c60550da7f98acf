const GAP = -1;

// The blocks and the gaps of one moment, with the regions laid end to end.
class Layout {
  constructor(memory, moment, live) {
    const {offset, size} = memory;
    const sorted = live.toSorted((a, b) => offset[a] - offset[b]);
    this.regions = memory.regionsAt(moment);
    this.pieces = [];
    this.total = 0;
    let next = 0;
    for (const region of this.regions) {
      const end = region.offset + region.size;
      let tiled = region.offset;
      const addUpTo = (limit, block) => {
        if (limit <= tiled) return;
        const bytes = limit - tiled;
        this.pieces.push(
            {place: this.total, offset: tiled, bytes, block, region});
        this.total += bytes;
        tiled = limit;
      };
      for (; next < sorted.length && offset[sorted[next]] < end; ++next) {
        const i = sorted[next];
        addUpTo(offset[i], GAP);
        addUpTo(Math.min(offset[i] + size[i], end), i);
      }
      addUpTo(end, GAP);
    }
  }

  indexAt(place) {
    let [low, high] = [0, this.pieces.length - 1];
    while (low < high) {
      const middle = (low + high + 1) >> 1;
      if (this.pieces[middle].place <= place) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }

  pieceAt(place) {
    return this.pieces[this.indexAt(place)];
  }
}
