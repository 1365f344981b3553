"""Clean up after `leadrope wrap`, whose proxy outlives it."""

from leadrope.proxy.settings import Settings
from leadrope.proxy.wrap import lasting
from leadrope.proxy.wrap.home import Home


async def stop_proxies(under):
    for lock in list(under.glob("**/wrap/lock")):
        await lasting.stop(Home(Settings(state=str(lock.parents[1]))))
