import * as idb from 'idb'
import * as stores from 'rx-eose/store'
import { storeConformance } from 'rx-eose/testing'

Object.assign(globalThis, { ...stores, idb, storeConformance })
