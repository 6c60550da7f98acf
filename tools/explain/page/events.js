// What the file says of each event, by the moment that it leads to.
class Events {
  constructor(memory, sites, events) {
    Object.assign(this, events, {memory, sites});
    const runningTotals = (steps, total = 0) =>
        Float64Array.from(steps, (step) => total += step);
    this.positions = runningTotals(events.position_steps);
    this.micros = runningTotals(events.time_steps);
    this.failureAt = new Map(events.failures.map((f) => [f.moment, f]));
    this.growthAt = new Map(events.growth);
    this.reserved = events.reserved_at_start === null ?
        [] :
        runningTotals(
            this.positions.map((_, moment) => this.growthAt.get(moment) ?? 0),
            events.reserved_at_start);
  }

  // As `--at` takes it.
  name(moment) {
    return moment ? `${this.unit} ${this.positions[moment]}` : 'the start';
  }

  phaseAt(moment) {
    return this.phases.find(([from, to]) => from <= moment && moment <= to)
        ?.[2];
  }

  // Empty if the file has no clock.
  timeBetween(from, to) {
    const micros = this.micros[to] - this.micros[from];
    if (!(micros > 0)) return '';
    if (micros < 1e3) return `${micros} µs`;
    return micros < 1e6 ? `${TWO_PLACES.format(micros / 1e3)} ms` :
                          `${TWO_PLACES.format(micros / 1e6)} s`;
  }

  describe(moment) {
    const {memory} = this;
    const failure = this.failureAt.get(moment);
    if (failure) return {action: 'refused', ...failure};
    const growth = this.growthAt.get(moment);
    if (growth) {
      return {
        action: growth > 0 ? 'reserve' : 'release',
        bytes: Math.abs(growth)
      };
    }
    const subject = memory.subjects[moment];
    if (!subject) return null;
    const block = Math.abs(subject) - 1;
    return {
      action: subject > 0 ? 'allocate' : 'free',
      bytes: memory.size[block],
      owner: this.sites[memory.site[block]],
      block,
    };
  }
}
