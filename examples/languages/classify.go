// Classifies one 8 x 8 image of a digit: classify MODEL_FOLDER IMAGE_FILE
package main

// #cgo pkg-config: tensorflow
// #include <stdlib.h>
// #include "weir/model.h"
import "C"

import (
	"fmt"
	"log"
	"os"
	"slices"
	"unsafe"
)

func main() {
	file, err := os.ReadFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	status := C.TF_NewStatus()
	defer C.TF_DeleteStatus(status)
	check := func() {
		if C.TF_GetCode(status) != C.TF_OK {
			log.Fatal(C.GoString(C.TF_Message(status)))
		}
	}

	// C may not keep a pointer to Go's memory, so the pixels are copied.
	folder, pixels := C.CString(os.Args[1]), C.CBytes(file)
	defer C.free(unsafe.Pointer(folder))
	defer C.free(pixels)
	model := C.WEIR_LoadModel(folder, 0, status)
	defer C.WEIR_DeleteModel(model)
	check()
	dims := []C.int64_t{1, 8, 8, 1}
	image := C.WEIR_BorrowTensor(C.TF_FLOAT, &dims[0], 4, pixels, C.size_t(len(file)), status)
	defer C.TF_DeleteTensor(image)
	check()

	var output *C.TF_Tensor
	C.WEIR_ModelRun(model, nil, nil, &image, 1, nil, &output, 1, status)
	defer C.TF_DeleteTensor(output)
	check()
	scores := unsafe.Slice((*float32)(C.TF_TensorData(output)), 10)
	fmt.Println(slices.Index(scores, slices.Max(scores)))
}
