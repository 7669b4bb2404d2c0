// A service worker that serves the page's own files from the network, and their last copies when that fails.
const CACHE = 'page'

async function load(request) {
  const cache = await caches.open(CACHE)
  // The query names a feed, and every feed has the same page.
  const [key] = request.url.split('?')
  try {
    const response = await fetch(request)
    if (response.ok) cache.put(key, response.clone()).catch(() => {})
    return response
  } catch {
    return (await cache.match(key)) ?? Response.error()
  }
}

addEventListener('activate', (event) => event.waitUntil(clients.claim()))
addEventListener('message', (event) => event.waitUntil(Promise.all(event.data.map((url) => load(new Request(url))))))
addEventListener('fetch', (event) => {
  if (event.request.url.startsWith(registration.scope)) event.respondWith(load(event.request))
})
