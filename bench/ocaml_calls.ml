(* The calls of c_calls.cpp, with the collections that they cause. Prints "NAME NS" for each. *)
open Tenon

let nanoseconds call =
  let calls = 20_000 and start = Sys.time () in
  for _ = 1 to calls do
    ignore (Sys.opaque_identity (call ()))
  done;
  1e9 *. (Sys.time () -. start) /. float calls

let () =
  let counting () = Tensor.arange ~end_:(Float 16.) () in
  let a = counting () and b = counting () and square = Tensor.view (counting ()) ~size:[ 4; 4 ] in
  List.iter
    (fun (name, call) ->
      let times = List.init 10 (fun _ -> nanoseconds call) in
      Printf.printf "%s %.1f\n" name (List.fold_left min infinity times))
    [ ("add", fun () -> Tensor.add a b);
      ("add_", fun () -> Tensor.add_ a b);
      ("view", fun () -> Tensor.view a ~size:[ 4; 4 ]);
      ("empty", fun () -> Tensor.empty ~size:[ 4; 4 ] ());
      ("sum", fun () -> Tensor.sum a);
      ("mm", fun () -> Tensor.mm square ~mat2:square);
      ("cat", fun () -> Tensor.cat [ a; b ]) ]
