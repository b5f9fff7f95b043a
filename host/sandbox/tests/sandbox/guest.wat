;; What every test guest has: the world's exports around its own `$describe` and `$reconcile`.
(memory (export "memory") 2)
(data (i32.const 512) "{\"name\":\"guest\",\"version\":\"1\",\"hooks\":[\"review\"]}")
(global $free (mut i32) (i32.const 4096))

(func (export "cabi_realloc") (param i32 i32 i32) (param $size i32) (result i32)
  (global.get $free)
  (global.set $free (i32.and (i32.add (i32.add (global.get $free) (local.get $size)) (i32.const 7)) (i32.const -8))))

;; The answer is at address 0, and all zeroes mean "no children". This makes it a failure with a message.
(func $say (param $text i32) (param $length i32)
  (i32.store8 (i32.const 0) (i32.const 1))
  (i32.store (i32.const 16) (local.get $text))
  (i32.store (i32.const 20) (local.get $length)))

(func $say_number (param $number i64) (local $at i32)
  (local.set $at (i32.const 256))
  (loop $digits
    (local.set $at (i32.sub (local.get $at) (i32.const 1)))
    (i64.store8 (local.get $at) (i64.add (i64.const 48) (i64.rem_u (local.get $number) (i64.const 10))))
    (br_if $digits (i64.ne (local.tee $number (i64.div_u (local.get $number) (i64.const 10))) (i64.const 0))))
  (call $say (local.get $at) (i32.sub (i32.const 256) (local.get $at))))

(func (export "pintle:plugin/manifest@1.0.0#describe") (result i32)
  (i32.store (i32.const 0) (i32.const 512))
  (i32.store (i32.const 4) (i32.const 49))
  (call $describe)
  (i32.const 0))

(func (export "pintle:plugin/reconciler@1.0.0#reconcile") (param i32 i32 i32 i32 i32 i32 i64 i32 i32 i32) (result i32)
  (call $reconcile (local.get 0) (local.get 1))
  (i32.const 0))

;; Done for a deleted parent, and pending for a deselected one.
(func (export "pintle:plugin/reconciler@1.0.0#finalize") (param i32 i32 i32 i32 i32 i32 i64 i32 i32 i32 i32) (result i32)
  (i32.store8 (i32.const 8) (i32.eqz (local.get 10)))
  (i32.const 0))

(func (export "pintle:plugin/policy@1.0.0#review") (param i32) (result i32) unreachable)
