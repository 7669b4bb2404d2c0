import { execFile } from 'node:child_process'
import { cpSync, existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'

export const CHECKOUT = join(import.meta.dirname, '../..')

/** `npm run` puts this checkout's tools and settings in the environment, and a user's project has none of them. */
const env: NodeJS.ProcessEnv = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) =>
        !/^(npm_(package|lifecycle|command|config_local_prefix)|NODE_PATH|NODE_ENV|INIT_CWD|GIT_(DIR|INDEX))/.test(
          name,
        ),
    ),
  ),
  PATH: process.env.PATH?.replace(/[^:]*node_modules\/\.bin:/g, ''),
}

/** Gives stdout. Rejects, with all the output, unless the program exits by itself with status 0. */
export function run(cwd: string, command: string, ...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(command, args, { cwd, env, timeout: 500_000, maxBuffer: 2 ** 26 }, (error, stdout) =>
      error ? reject(new Error(`${error.message}\n${stdout}`)) : resolve(stdout),
    )
  })
}

/** Runs `npm pack`, which builds, and gives the tarball's path. */
export async function pack(folder: string): Promise<string> {
  mkdirSync(folder)
  await run(CHECKOUT, 'npm', 'pack', '--pack-destination', folder)
  return join(folder, ...readdirSync(folder))
}

/** Commits the working tree to a new repository, so that uncommitted changes are tested too, and gives its URL. */
export async function gitUrl(folder: string): Promise<string> {
  const files = await run(CHECKOUT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')
  for (const file of files.split('\0')) {
    if (file && existsSync(join(CHECKOUT, file))) cpSync(join(CHECKOUT, file), join(folder, file))
  }
  const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false']
  await run(folder, 'git', 'init')
  await run(folder, 'git', 'add', '.')
  await run(folder, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '-m', 'Working tree')
  return `git+${pathToFileURL(folder)}`
}

/** Makes a user's project, with the programs in consumer/, and installs the package in it. */
export async function install(project: string, ...specs: string[]): Promise<void> {
  cpSync(join(import.meta.dirname, 'consumer'), project, { recursive: true })
  writeFileSync(join(project, 'package.json'), '{ "private": true }')
  await run(project, 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', ...specs)
}
