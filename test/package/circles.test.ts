import { readdirSync, readFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { expect, test } from 'vitest'

const SOURCE = join(import.meta.dirname, '../../src')
const modules = readdirSync(SOURCE, { recursive: true, encoding: 'utf8' }).filter((file) => file.endsWith('.ts'))

/** `import()` runs after every module has loaded, so it closes no circle. `import { type A }` does load its module. */
const IMPORT = /^(?:import|export) (type )?(?:[^'=;]*? from )?'(\.[^']*)'/gm

function importsOf(module: string, withTypes: boolean) {
  return [...readFileSync(join(SOURCE, module), 'utf8').matchAll(IMPORT)]
    .filter(([, isType]) => withTypes || !isType)
    .map(([, , path = '']) => join(dirname(module), path))
    .map(
      (path) => [`${path}.ts`, `${path}.d.ts`, join(path, 'index.ts')].find((file) => modules.includes(file)) ?? path,
    )
}

function circles(starts: string[], next: (module: string) => string[]) {
  const found: string[] = []
  const done = new Set<string>()
  const visit = (module: string, trail: string[]) => {
    if (trail.includes(module)) found.push([...trail.slice(trail.indexOf(module)), module].join(' > '))
    else if (!done.has(module)) {
      for (const imported of next(module)) visit(imported, [...trail, module])
      done.add(module)
    }
  }
  for (const module of starts) visit(module, [])
  return found
}

test('the search reads imports, and finds a circle', () => {
  expect(importsOf(join('testing', 'index.ts'), false)).toContain(join('testing', 'test-relay.ts'))
  expect(importsOf(join('testing', 'index.ts'), false)).not.toContain(join('testing', 'faults.ts'))
  expect(importsOf(join('testing', 'index.ts'), true)).toContain(join('testing', 'faults.ts'))
  expect(circles(['a'], (module) => ({ a: ['b'], b: ['c'], c: ['b'] })[module] ?? [])).toEqual(['b > c > b'])
})

test('no module is in a circle of value imports', () => {
  expect(circles(modules, (module) => importsOf(module, false))).toEqual([])
})

test('no module of the test relay is in any circle, types included', () => {
  const isOwn = (module: string) => module.startsWith('testing')
  expect(circles(modules.filter(isOwn), (module) => importsOf(module, true).filter(isOwn))).toEqual([])
})
