//! Discovery, watches, the cache, writes and Leases.
