//! Configures Wasmtime, with a pool in which every admitted call finds its slots.

use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig, Result};

use crate::limits::{KIB, MIB};

// What one component may be made of. Python links its interpreter from a few dozen modules.
const CORE_INSTANCES: u32 = 200;
const MEMORIES: u32 = 4;
const TABLES: u32 = 20;
const TABLE_ELEMENTS: usize = 100_000;

/// Address space for each memory. With all of 32 bits, compiled code needs no bounds checks. The
/// smaller size is for a process whose address space is limited.
const RESERVATIONS: [usize; 2] = [4096 * MIB, 256 * MIB];

/// An engine for `slots` calls at once, where a call takes one slot for each of its memories.
/// Also returns the reservation that it has got.
pub(crate) fn engine(slots: u32) -> Result<(Engine, usize)> {
    let [roomy, tight] = RESERVATIONS;
    Engine::new(&config(slots, roomy)).map(|engine| (engine, roomy)).or_else(|error| {
        tracing::debug!("address space is short, so a plugin's memory is capped at {} MiB: {error:#}", tight / MIB);
        Ok((Engine::new(&config(slots, tight))?, tight))
    })
}

pub(crate) fn config(slots: u32, reservation: usize) -> Config {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .total_core_instances(slots.saturating_mul(CORE_INSTANCES))
        .total_memories(slots.max(MEMORIES))
        .total_tables(slots.saturating_mul(TABLES))
        .total_stacks(0)
        .max_core_instances_per_component(CORE_INSTANCES)
        .max_memories_per_component(MEMORIES)
        .max_memories_per_module(MEMORIES)
        .max_tables_per_component(TABLES)
        .max_tables_per_module(TABLES)
        .max_component_instance_size(16 * MIB)
        .max_core_instance_size(16 * MIB)
        .table_elements(TABLE_ELEMENTS)
        .max_memory_size(reservation)
        // Resetting the pages that a call dirtied is cheaper than faulting them in again.
        .linear_memory_keep_resident(2 * MIB)
        .table_keep_resident(64 * KIB)
        .pagemap_scan(Enabled::Auto);
    let mut config = Config::new();
    config
        .allocation_strategy(pool)
        .memory_reservation(reservation as u64)
        // A snapshot that is mostly zeroes would otherwise be copied for each call, and not mapped.
        .memory_guaranteed_dense_image_size(64 * MIB as u64)
        .epoch_interruption(true)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .native_unwind_info(false)
        .debug_symbols(false)
        // The same input gives the same answer on every processor.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true);
    config
}
