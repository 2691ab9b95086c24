(* Loads a plugin, then runs the digits model and trains a small network on its device.
   Usage: digits examples/digits [PLUGIN.so] *)
open Tenon

let path name = Filename.concat Sys.argv.(1) name
let device = if Array.length Sys.argv > 2 then List.hd (Plugin.load Sys.argv.(2)) else Device.cpu

let load ~dtype name file =
  Tensor.to_device (List.assoc name (Files.load (path file))) ~dtype ~device

let images = load ~dtype:Float32 "" "images.npy"
let labels = load ~dtype:Int64 "" "labels.npy"

let accuracy scores =
  Tensor.(eq_tensor (argmax scores ~dim:1) labels |> mean ~dtype:Float32 |> float_value)

let new_weight size = Tensor.requires_grad_ Infix.(Tensor.randn ~size ~device () *$ 0.1)

let train () =
  manual_seed 0;
  let w1, b1 = (new_weight [ 32; 64 ], new_weight [ 32 ]) in
  let w2, b2 = (new_weight [ 10; 32 ], new_weight [ 10 ]) in
  let weights = [ w1; b1; w2; b2 ] in
  let network x =
    Infix.(Tensor.flatten x ~start_dim:1 /$ 16.)
    |> Tensor.linear ~weight:w1 ~bias:b1
    |> Tensor.relu
    |> Tensor.linear ~weight:w2 ~bias:b2
  in
  let examples = load ~dtype:Float32 "images" "training.safetensors" in
  let target = load ~dtype:Int64 "labels" "training.safetensors" in
  for _ = 1 to 60 do
    let loss = Tensor.cross_entropy_loss (network examples) ~target in
    let gradients = Autograd.grad [ loss ] ~inputs:weights in
    Autograd.no_grad (fun () -> Tensor._foreach_sub_list_ weights gradients ~alpha:(Float 0.7))
  done;
  network

let () =
  Printf.printf "On %s:\n" (Device.to_string device);
  let model = Model.load (path "digits.pt2") ~device in
  let exported = accuracy (List.hd (Model.run model [ images ])) in
  Printf.printf "the exported model gets %.1f%% right\n" (100. *. exported);
  let trained = accuracy (train () images) in
  Printf.printf "the network trained here gets %.1f%% right\n" (100. *. trained)
