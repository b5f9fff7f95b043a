// Promises are slow in the engine, so a call makes one only if its hook does.

export type Awaitable<T> = T | PromiseLike<T>;

export function isPending<T>(value: Awaitable<T>): value is PromiseLike<T> {
  return typeof (value as Partial<PromiseLike<T>> | undefined)?.then === "function";
}

/** Like `await`, but it goes on at once with a value that is no promise. */
export function andThen<T, U>(value: Awaitable<T>, next: (value: T) => Awaitable<U>): Awaitable<U> {
  return isPending(value) ? Promise.resolve(value).then(next) : next(value);
}

/** Like `try` and `catch`, around a function that may be `async`. */
export function attempt<T>(run: () => Awaitable<T>, recover: (thrown: unknown) => T): Awaitable<T> {
  try {
    const value = run();
    return isPending(value) ? Promise.resolve(value).catch(recover) : value;
  } catch (thrown) {
    return recover(thrown);
  }
}
