/**
 * A control: a request whose right answer is known, sent where a relay may be answering wrongly with no sign of it.
 * Its events are not wanted. Some controls first need a sample, which is any event that the relay does serve.
 */
import { isEphemeral, type NostrEvent } from '../../protocol/event'
import { type Filter, type ListValue, listsOf } from '../../protocol/filter'
import { halve } from '../../protocol/filter-size'
import { isAwkward } from '../../protocol/software'
import { ASSUMED_CAP, DEFAULT_LIMIT } from '../capacity'
import { formOf, isBlank, isBounded, LIGHT_WEIGHT, weightOf } from '../doubts'
import { giveUp, goOn, spanOver, withHabits } from '../edits'
import type { Ledger, Outcome, Span } from '../ledger'
import { type Page, SAMPLE_TAGS } from '../page'
import { endOrLookBehind } from './page'
import type { Reading } from './reading'
import type { ControlStep } from './step'

type Control = Span<ControlStep>

/** A control that fails for lists this light does not fail for their length. */
const LIGHTEST_WEIGHT = 10
const SAMPLE_LIMIT = 50
const MISS_LONG_TAGS = 'not find tags that have a relay hint or a marker'

function valueIn({ id, pubkey, kind, tags }: NostrEvent, field: string): ListValue | undefined {
  return { ids: id, authors: pubkey, kinds: kind }[field] ?? tags.find(([name]) => `#${name}` === field)?.[1]
}

function isLong([name = '', , third]: string[]): boolean {
  return /^[a-z]$/i.test(name) && third !== undefined
}

/** Not one that the event may also have in its short form, by which it would be found. */
function longTagOf({ tags }: NostrEvent): string[] | undefined {
  const keyOf = (tag: string[]): string => `${tag[0]} ${tag[1]}`.toLowerCase()
  const short = tags.filter((tag) => !isLong(tag)).map(keyOf)
  return tags.length < SAMPLE_TAGS ? tags.find((tag) => isLong(tag) && !short.includes(keyOf(tag))) : undefined
}

/** The page has all the events that could match, in full, and none has a long tag. */
function lacksLongTags({ page: { samples, frames }, saidFinish }: Reading): boolean {
  const isPlain = ({ tags }: NostrEvent): boolean => tags.length < SAMPLE_TAGS && !tags.some(isLong)
  return saidFinish && samples.filter(isPlain).length === frames
}

/** The filters to draw a sample from, in turn. */
function sources({ step, lists: { kinds } }: Control): Filter[] {
  if (step.question !== 'long-list' && step.question !== 'long-tags') return []
  return kinds ? [{ kinds }, {}] : [{}]
}

function isOfUse(event: NostrEvent, { step, lists }: Control): boolean {
  if (step.question === 'long-tags') return longTagOf(event) !== undefined
  return (
    !isEphemeral(event) && listsOf(step.doubted ?? lists).every(([field]) => !isAwkward(valueIn(event, field) ?? ''))
  )
}

export function controlRequest(span: Control): Page['request'] {
  const { question, sample, samplings, doubted: lists = span.lists } = span.step
  if (question === 'broad') return { limit: ASSUMED_CAP }
  if (question === 'mentions') return { ...lists, until: 1, limit: 1 }
  if (question === 'search') return { search: 'qzxjkvwpfh', limit: 1 }
  const needsTags = listsOf(lists).some(([field]) => field[0] === '#')
  if (!sample)
    return {
      ...sources(span)[samplings],
      limit: question === 'long-tags' ? DEFAULT_LIMIT : needsTags ? SAMPLE_LIMIT : 5,
    }

  const [name, value = ''] = longTagOf(sample) ?? []
  if (question === 'long-tags') return { ...{ [`#${name}`]: [value] }, ids: [sample.id], limit: 1 }
  // The same shape and size, with the sample's value in the last place of each list.
  const matching = listsOf(lists).map(([field, values]) => {
    const own = valueIn(sample, field) as ListValue
    return [field, values.includes(own) ? values : values.with(-1, own)]
  })
  const around = { since: Math.max(0, sample.created_at - 1), until: sample.created_at + 1 }
  return { ...Object.fromEntries(matching), ...(isBounded(lists) && around), limit: ASSUMED_CAP }
}

/** Halves of the lists are asked for, since the whole may be what the relay would not answer. */
export function halveSilent(ledger: Ledger, span: Span): Outcome {
  const halves = weightOf(span.lists) > LIGHTEST_WEIGHT && halve(span.lists)
  if (halves) return goOn('control-halve', ledger, span, ...halves.map((lists) => spanOver({ ...span, lists })))
  return giveUp('control-failed', ledger, span, {
    reason: 'refused',
    detail: 'the relay finds nothing for such filters',
  })
}

function pass(ledger: Ledger, { step }: Control): Ledger {
  return withHabits(ledger, { passed: { ...ledger.traits.habits.passed, [step.question]: true } })
}

/** The relay would not answer the control, or has nothing to make one from. */
export function skipControl(ledger: Ledger, span: Control): Outcome {
  const { step } = span
  const samplings = step.samplings + 1
  if (!step.sample && samplings < sources(span).length) {
    return goOn('control-sample', ledger, span, { ...span, step: { ...step, samplings } })
  }
  switch (step.question) {
    case 'long-list': {
      // With no control to be had, only light lists are believed.
      const lighter = (lists: Filter): Filter[] =>
        (weightOf(lists) > LIGHT_WEIGHT && halve(lists)?.flatMap(lighter)) || [lists]
      const pieces = lighter(span.lists)
      if (pieces.length === 1) return halveSilent(ledger, span)
      return goOn('control-halve', ledger, span, ...pieces.map((lists) => spanOver({ ...span, lists })))
    }
    case 'broad':
      return giveUp('control-failed', ledger, span, {
        reason: 'refused',
        detail: 'the relay may be set to find nothing unless a filter has two of authors, kinds and tags',
      })
    case 'long-tags':
      return giveUp('control-failed', ledger, span, { reason: 'protocol', detail: `the relay may ${MISS_LONG_TAGS}` })
    case 'search':
      return goOn('control-passed', ledger, span, { ...span, step: { type: 'search', isVetted: true } })
    case 'mentions':
      return goOn('unordered', ledger, span, { ...span, step: { type: 'whole' } })
  }
}

export function readControl(ledger: Ledger, span: Control, reading: Reading): Outcome {
  const { step } = span
  const { request, samples } = reading.page
  const hasEvents = !isBlank(reading.page)
  if (sources(span).length > 0 && !step.sample) {
    const sample = samples.find((event) => isOfUse(event, span))
    if (step.question === 'long-tags' && lacksLongTags(reading)) return goOn('control-passed', ledger, span)
    return sample
      ? goOn('control-sample', ledger, span, { ...span, step: { ...step, sample } })
      : skipControl(ledger, span)
  }
  const fail = (detail: string): Outcome => giveUp('control-failed', ledger, span, { reason: 'protocol', detail })
  switch (step.question) {
    case 'long-list': {
      if (hasEvents) return endOrLookBehind('control-passed', ledger, span, reading)
      const { silentAt } = ledger.traits.habits
      const form = formOf(request)
      const weight = Math.min(weightOf(request), silentAt?.[form] ?? Infinity)
      return halveSilent(withHabits(ledger, { silentAt: { ...silentAt, [form]: weight } }), span)
    }
    case 'broad':
      return hasEvents
        ? endOrLookBehind('control-passed', pass(ledger, span), span, reading)
        : skipControl(ledger, span)
    case 'search':
      return hasEvents ? fail('the relay ignores search') : skipControl(pass(ledger, span), span)
    case 'mentions':
      if (hasEvents) return skipControl(ledger, span)
      // It could not have failed with no mentions at all, nor perhaps with another list for the store to go by.
      return goOn(
        'control-passed',
        step.hadEvents && listsOf(span.lists).length === 1 ? pass(ledger, span) : ledger,
        span,
      )
    case 'long-tags':
      return samples.some(({ id }) => id === step.sample?.id)
        ? goOn('control-passed', pass(ledger, span), span)
        : fail(`the relay does ${MISS_LONG_TAGS}`)
  }
}
