# Classifies one 8 x 8 image of a digit: julia classify.jl MODEL_FOLDER IMAGE_FILE
const tf = "libtensorflow.so.2"
const P = Ptr{Cvoid}
const TF_FLOAT = 1

status = @ccall tf.TF_NewStatus()::P
message() = unsafe_string(@ccall tf.TF_Message(status::P)::Cstring)
check() = (@ccall tf.TF_GetCode(status::P)::Cint) == 0 || error(message())

model = @ccall tf.WEIR_LoadModel(ARGS[1]::Cstring, 0::Cint, status::P)::P
check()
# Julia stores arrays by column, so its dimensions are the model's in reverse.
pixels, output = read!(ARGS[2], zeros(Float32, 1, 8, 8, 1)), Ref{P}()
GC.@preserve pixels begin
    dims = reverse(collect(size(pixels)))
    image = @ccall tf.WEIR_BorrowTensor(
        TF_FLOAT::Cint, dims::Ptr{Int64}, 4::Cint, pixels::P, sizeof(pixels)::Csize_t, status::P)::P
    @ccall tf.WEIR_ModelRun(model::P, C_NULL::P, C_NULL::P, Ref(image)::Ref{P}, 1::Cint,
        C_NULL::P, output::Ref{P}, 1::Cint, status::P)::Cvoid
    @ccall tf.TF_DeleteTensor(image::P)::Cvoid
end
check()
scores = unsafe_wrap(Array, (@ccall tf.TF_TensorData(output[]::P)::Ptr{Float32}), 10)
println(argmax(scores) - 1)

@ccall tf.TF_DeleteTensor(output[]::P)::Cvoid
@ccall tf.WEIR_DeleteModel(model::P)::Cvoid
@ccall tf.TF_DeleteStatus(status::P)::Cvoid
