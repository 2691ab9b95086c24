(* Memory under garbage collection, and the runtime's lock. No loop here frees or collects. *)
open Tenon
open Check

let million = [ 1 lsl 20 ]

(* One element in each page, which makes all 4 MB resident at little cost. *)
let touched x =
  ignore (Tensor.zero_ (Tensor.slice x ~step:1024));
  x

let large () = touched (Tensor.empty ~size:million ())

let repeat count f =
  for i = 1 to count do
    ignore (Sys.opaque_identity (f i))
  done

let dropped () = repeat 10_000 (fun _ -> large ())

(* They outlive minor collections, as views only, beside a heap that makes OCaml's own pace slow. *)
let dropped_late () =
  let ballast = Bytes.create (1 lsl 30) and recent = Array.make 16 (large ()) in
  repeat 2_000 (fun i -> recent.(i mod 16) <- Tensor.narrow (large ()) ~dim:0 ~start:0 ~length:1);
  ignore (Sys.opaque_identity ballast)

let dropped_small () =
  let recent = Array.make 2_000 (large ()) in
  repeat 300_000 (fun i -> recent.(i mod 2_000) <- Tensor.zeros ~size:[ 600 ] ())

(* Each result has one element, and a graph that keeps 4 MB. *)
let dropped_graphs () =
  let x = Tensor.requires_grad_ (Tensor.zeros ~size:million ()) in
  let recent = Array.make 16 (large ()) in
  repeat 250 (fun i -> recent.(i mod 16) <- Tensor.sum (Tensor.relu x))

let dropped_bigarrays () =
  repeat 300 (fun _ ->
      touched (Tensor.share_bigarray Bigarray.(Genarray.create float32 c_layout [| 1 lsl 20 |])))

let views () =
  let x = Tensor.empty ~size:[ 64; 1 lsl 20 ] () in
  let before = Gc.quick_stat () in
  repeat 100_000 (fun i -> Tensor.select x ~dim:0 ~index:(i mod 64));
  let after = Gc.quick_stat () in
  assert (after.minor_collections - before.minor_collections < 1_000);
  assert (after.forced_major_collections = before.forced_major_collections)

(* The device has room for three. *)
let out_of_memory () =
  let device = mock () in
  let one () = Tensor.empty ~size:million ~device () in
  repeat 20 (fun _ -> one ());
  let kept = List.init 3 (fun _ -> one ()) in
  fails Memory_error "mock" one;
  ignore (Sys.opaque_identity kept)

(* Another thread collects during each call, whose arguments nothing else holds. *)
let long_calls () =
  let inside = ref false and seen = ref 0 and over = ref false in
  let collect () =
    while not !over do
      if !inside then incr seen;
      Gc.compact ();
      Thread.delay 1e-4
    done
  in
  let collector = Thread.create collect () and calls = ref 0 in
  while !seen < 5 && !calls < 2_000 do
    let parts = List.init 300 (fun _ -> Tensor.ones ~size:[ 4000 ] ()) in
    inside := true;
    let joined = Tensor.cat parts in
    inside := false;
    holds [ 1.2e6 ] (Tensor.sum joined);
    incr calls
  done;
  over := true;
  Thread.join collector;
  assert (!seen >= 5)
