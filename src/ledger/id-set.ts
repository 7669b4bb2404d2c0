/** An immutable set of ids. It is kept in layers that double in size, so that adding to it copies little. */
export type IdSet = readonly ReadonlySet<string>[]

export function hasId(set: IdSet, id: string): boolean {
  return set.some((layer) => layer.has(id))
}

export function withIds(set: IdSet, ids: readonly string[]): IdSet {
  const layers = [...set]
  const added = new Set(ids.filter((id) => !hasId(set, id)))
  if (added.size === 0) return set
  while ((layers.at(-1)?.size ?? Infinity) <= added.size) for (const id of layers.pop() ?? []) added.add(id)
  return [...layers, added]
}
