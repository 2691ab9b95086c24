(* What the cases share. A case is run by its name: cases NAME MOCK_PLUGIN.so DIGITS SCRATCH *)
open Tenon

let holds expected x =
  if Tensor.to_floats x <> expected then failwith ("unexpected values: " ^ Tensor.to_string x)

let contains text words =
  let n = String.length words in
  let rec from i = i + n <= String.length text && (String.sub text i n = words || from (i + 1)) in
  from 0

let fails kind words f =
  match f () with
  | _ -> failwith ("no error: " ^ words)
  | exception Error (actual, message) when actual = kind && contains message words -> ()

let counting size =
  let count = List.fold_left ( * ) 1 size in
  Tensor.view (Tensor.arange ~end_:(Int count) ~dtype:Float32 ()) ~size

let mock () = List.hd (Plugin.load Sys.argv.(2))
let digits name = Filename.concat Sys.argv.(3) name
let scratch name = Filename.concat Sys.argv.(4) name
