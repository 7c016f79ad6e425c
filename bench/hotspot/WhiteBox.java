package jdk.test.whitebox;

/** The part of HotSpot's testing interface that maps memory. The JVM binds it by these names. */
public final class WhiteBox {
    private static native void registerNatives();

    static {
        registerNatives();
    }

    public native long NMTReserveMemory(long bytes);

    public native void NMTCommitMemory(long address, long bytes);

    public native void NMTUncommitMemory(long address, long bytes);
}
