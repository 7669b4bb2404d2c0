import { damaged } from '../failure'

type Value = string | number

/** An open handle of node:sqlite, better-sqlite3, libsql or bun:sqlite. */
export interface SqliteDatabase {
  exec(sql: string): unknown
  prepare(sql: string): {
    all(...parameters: (string | number)[]): unknown[]
    run(...parameters: (string | number)[]): unknown
  }
}

/** SQL text and its parameters. */
export interface Sql {
  readonly text: string
  readonly values: readonly Value[]
}

/** Pieces of SQL are joined. Anything else becomes a parameter, so no value can reach the text. */
export function sql([first = '', ...rest]: TemplateStringsArray, ...parts: (Sql | Value)[]): Sql {
  const pieces = parts.map((part): Sql => (typeof part === 'object' ? part : { text: '?', values: [part] }))
  return {
    text: first + pieces.map(({ text }, index) => text + rest[index]).join(''),
    values: pieces.flatMap(({ values }) => values),
  }
}

export function allOf(conditions: readonly Sql[]): Sql {
  return conditions.reduce((all, next) => sql`${all} AND ${next}`, sql`1`)
}

/** A list of any length, as one parameter. */
export function listOf(values: readonly unknown[]): Sql {
  return sql`(SELECT value FROM json_each(${JSON.stringify(values)}))`
}

/** Text as it stands between the quotes of JSON. The drivers cut text at NUL, and mangle lone surrogates. */
export function escaped(text: string): string {
  return JSON.stringify(text).slice(1, -1)
}

export function parse(json: string): unknown {
  try {
    return JSON.parse(json)
  } catch (error) {
    throw damaged('a row is not JSON', error)
  }
}

/** Runs statements, and prepares each once. */
export class Statements {
  readonly #db: SqliteDatabase
  readonly #prepared = new Map<string, ReturnType<SqliteDatabase['prepare']>>()

  constructor(db: SqliteDatabase) {
    this.#db = db
  }

  run({ text, values }: Sql): void {
    this.#prepare(text).run(...values)
  }

  /** The first column of the first row, as text. */
  text({ text, values }: Sql): string | undefined {
    const [row = {}] = this.#prepare(text).all(...values)
    const [value] = Object.values(row as object)
    return value === null || value === undefined ? undefined : String(value)
  }

  /**
   * Answers travel as one JSON text. A row costs some drivers more than its query does, and this way it does not
   * matter how the handle has been set to give integers.
   */
  list<Item>(query: Sql): Item[] {
    return parse(`[${this.text(query) ?? ''}]`) as Item[]
  }

  /** A statement that failed may be left half run. */
  forget(): void {
    this.#prepared.clear()
  }

  #prepare(text: string): ReturnType<SqliteDatabase['prepare']> {
    const statement = this.#prepared.get(text) ?? this.#db.prepare(text)
    this.#prepared.set(text, statement)
    return statement
  }
}
