/* Cancellation managers: their callbacks, and the functions that they stop. */

#include "eager.h"

typedef struct Listener {
  TFE_CancellationManager *manager;
  TFE_CancellationToken token;
  TFE_CancelCallback callback;
  int calls;
} Listener;

static void note_call(void *argument) {
  Listener *listener = argument;
  listener->calls++;
  CHECK(TFE_CancellationManagerIsCancelling(listener->manager));
  CHECK(!TFE_CancellationManagerIsCancelled(listener->manager));
  CHECK(!TFE_CancellationManagerTryDeregisterCallback(listener->manager, listener->token));
}

static int listen_with(Listener *listener, TFE_CancellationManager *manager, void (*call)(void *)) {
  *listener = (Listener){manager, TFE_CancellationManagerGetToken(manager), {call, listener}, 0};
  return TFE_CancellationManagerRegisterCallback(manager, listener->token, &listener->callback,
                                                 "x");
}

static void callbacks_run_once_unless_they_were_removed(void) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  Listener listeners[4], late;
  for (int i = 0; i < COUNT(listeners); i++) CHECK(listen_with(&listeners[i], manager, note_call));
  CHECK(listeners[0].token != listeners[1].token);
  CHECK(TFE_CancellationManagerDeregisterCallback(manager, listeners[1].token));
  CHECK(TFE_CancellationManagerTryDeregisterCallback(manager, listeners[2].token));
  CHECK(!TFE_CancellationManagerIsCancelled(manager) &&
        !TFE_CancellationManagerIsCancelling(manager));

  TFE_CancellationManagerStartCancel(manager);
  TFE_CancellationManagerStartCancel(manager);
  CHECK(TFE_CancellationManagerIsCancelled(manager) &&
        !TFE_CancellationManagerIsCancelling(manager));
  CHECK(!TFE_CancellationManagerDeregisterCallback(manager, listeners[0].token));
  CHECK(!listen_with(&late, manager, note_call));
  TFE_DeleteCancellationManager(manager);
  for (int i = 0; i < COUNT(listeners); i++) CHECK(listeners[i].calls == (i == 0 || i == 3));
  CHECK(late.calls == 0);
}

static void count_call(void *listener) { ((Listener *)listener)->calls++; }

static void deleting_a_manager_runs_its_callbacks(void) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  Listener listener;
  CHECK(listen_with(&listener, manager, count_call));
  TFE_DeleteCancellationManager(manager);
  CHECK(listener.calls == 1);
}

static void count_slowly(void *listener) {
  usleep(50000);
  count_call(listener);
}

static void removing_a_running_callback_waits_for_it(void) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  Listener listener;
  CHECK(listen_with(&listener, manager, count_slowly));
  pthread_t thread;
  pthread_create(&thread, NULL, cancel_soon, manager);
  while (!TFE_CancellationManagerIsCancelling(manager) &&
         !TFE_CancellationManagerIsCancelled(manager)) {
    usleep(1000);
  }
  CHECK(!TFE_CancellationManagerDeregisterCallback(manager, listener.token) && listener.calls == 1);
  pthread_join(thread, NULL);
  TFE_DeleteCancellationManager(manager);
}

static TFE_Op *under(TFE_CancellationManager *manager, TFE_Op *op) {
  OK(TFE_OpSetCancellationManager(op, manager, status));
  return op;
}

static void cancelling_stops_a_running_function(TFE_Context *context) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  Handle gate = new_gate(context);
  pthread_t thread;
  pthread_create(&thread, NULL, cancel_soon, manager);
  EXPECT(TF_CANCELLED, await_op(under(manager, gate_op(context, gate))));
  pthread_join(thread, NULL);
  clear_error(context);

  open_gate(context, gate);
  EXPECT(TF_CANCELLED, await_op(under(manager, gate_op(context, gate))));
  clear_error(context);
  CHECK(float_of(RUN(gate_op(context, gate))) == 1);
  TFE_DeleteCancellationManager(manager);
}

static void cancelling_stops_the_wait_for_a_mutex(TFE_Context *context) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  TFE_Op *maker = OP(context, "MutexV2");
  TFE_OpSetAttrString(maker, "shared_name", BYTES("mutex"));
  Handle mutex = RUN(maker), lock = RUN(OP(context, "MutexLock", mutex));
  OK(await_executor(context));
  pthread_t thread;
  pthread_create(&thread, NULL, cancel_soon, manager);
  EXPECT(TF_CANCELLED, await_op(under(manager, OP(context, "MutexLock", mutex))));
  pthread_join(thread, NULL);
  clear_error(context);

  /* The op that gave up must not have taken the mutex, or this would wait forever. */
  drop(lock);
  OK(await_op(OP(context, "MutexLock", mutex)));
  TFE_DeleteCancellationManager(manager);
}

static void an_op_that_cannot_block_ignores_cancellation(TFE_Context *context) {
  TFE_CancellationManager *manager = TFE_NewCancellationManager();
  add_function(context, with_itself("square", "Mul"));
  CHECK(float_of(RUN(under(manager, OP(context, "square", float_handle(3))))) == 9);
  TFE_CancellationManagerStartCancel(manager);
  CHECK(float_of(RUN(under(manager, OP(context, "Neg", float_handle(3))))) == -3);

  TFE_Op *op = under(manager, OP(context, "square"));
  OK(TFE_OpReset(op, "square", NULL, status));
  OK(TFE_OpAddInput(op, float_handle(4), status));
  CHECK(float_of(RUN(op)) == 16);
  TFE_DeleteCancellationManager(manager);
}

int main(void) {
  callbacks_run_once_unless_they_were_removed();
  deleting_a_manager_runs_its_callbacks();
  removing_a_running_callback_waits_for_it();
  for (Mode mode = SYNC; mode <= ASYNC; mode++) {
    with_fresh_context(cancelling_stops_a_running_function, mode);
    with_fresh_context(cancelling_stops_the_wait_for_a_mutex, mode);
    with_fresh_context(an_op_that_cannot_block_ignores_cancellation, mode);
  }
}
